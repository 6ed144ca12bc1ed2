"""Knowledge distillation in a run: when it happens, and its stages."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any

import numpy as np

from textcnn_keras.config import Settings
from textcnn_keras.data.labels import Labels
from textcnn_keras.distillation.label_names import class_descriptions
from textcnn_keras.distillation.replay import replayed_labels
from textcnn_keras.distillation.soft_labels import FEW_ROWS, Student, soft_labels, teacher_rows
from textcnn_keras.distillation.transfer_texts import transfer_texts
from textcnn_keras.escapes import printable
from textcnn_keras.metrics import cross_entropy
from textcnn_keras.trained import Trained
from textcnn_keras.training import calibration
from textcnn_keras.training.callbacks import restore, snapshot
from textcnn_keras.training.stage import StageResult, StageRunner
from textcnn_keras.training.validation import Split
from textcnn_keras.vectors.encoder import Encoder
from textcnn_keras.vectors.sources import kind_of

FEW_LABEL_WORDS, BEST_WORDS, BEST_WORDS_PER_WORD = 120_000, 2_700_000, 40  # of snippets
LABELLED_SHARE, MAX_REPEATS = 0.2, 20  # of an epoch that mixes labels and soft labels
REPLAY_WORDS_PER_ROW = 20
SHOWN_TEXTS = 3
_latest: dict[str, np.ndarray] = {}


def teacher_timing(
    settings: Settings, labels: Labels, unlabelled: int, continues: bool
) -> str | None:
    """Whether a teacher comes "first", "after" the CNN has learnt the labels, or not at all.

    With few labels the CNN has nothing to add. With many, it is blended into the teacher.
    """
    # Fine-tuning on the rows would erase a class that none of them has.
    few = (len(labels) < FEW_ROWS and not continues) or not labels.counts().all()
    has_encoder = settings.preset != "kim" and kind_of(settings.vectors) in ("auto", "encoder")
    if not (settings.preset == "best" or unlabelled or (few and has_encoder)):
        return None
    return "first" if few else "after"


@dataclass
class Distillation:
    runner: StageRunner
    model: Trained
    parts: Split
    rows: np.ndarray  # of the corpus, as `held_out` are
    held_out: np.ndarray
    encoder: Encoder | None
    unlabelled: Sequence[str]
    descriptions: Mapping[Any, str]

    def mixed_rows(self) -> tuple[np.ndarray, int]:
        """The transfer texts' rows, and how often to repeat the labelled ones among them."""
        return self._with_repeats(self._transfer_rows(None))

    def replayed_rows(self, parent: Trained, missing: int) -> tuple[np.ndarray, int]:
        """As `mixed_rows`, with `parent` as the teacher in place of so many of its rows."""
        labelled, model = self.parts.train.take(self._teacher_rows()), self.model
        self.runner.progress.note("The saved model stands in for the rows that it learnt from.")
        # Real texts do better than snippets, which only make up the number.
        words = min(REPLAY_WORDS_PER_ROW * missing, FEW_LABEL_WORDS)
        words = max(words - 2 * REPLAY_WORDS_PER_ROW * len(self.unlabelled), 0)
        described = class_descriptions(model.classes, self.descriptions)
        texts = transfer_texts(labelled, self.unlabelled, described, model, words)
        targets = replayed_labels(parent, labelled, texts)
        return self._with_repeats(
            self.runner.corpus.add(texts, lambda at: (targets[at], np.ones(len(at), np.float32)))
        )

    def _with_repeats(self, transfer: np.ndarray) -> tuple[np.ndarray, int]:
        repeats = LABELLED_SHARE * len(transfer) / max(len(self.rows), 1)
        return transfer, int(np.clip(repeats, 1, MAX_REPEATS))

    def after(self, before: StageResult, callbacks: Sequence[Any]) -> StageResult:
        """Train on soft labels, fine-tune on real rows, and undo both if that did harm."""
        runner, settings, held_out = self.runner, self.model.settings, self.held_out
        probabilities = runner.probabilities(held_out)
        transfer = self._transfer_rows(probabilities)
        variables, tokens = runner.graph.trainable_variables, np.arange(len(self.model.tokenizer))
        undistilled = snapshot(variables, tokens)
        # Soft labels on so many texts leave little to overfit.
        settings = replace(settings, dropout=min(settings.dropout, 0.1))
        distilling = replace(settings, epochs=3, adversarial=0.0)
        runner.fit("Distilling", distilling, np.append(self.rows, transfer))
        # Snippets differ from real texts, in their length and in their shares of the classes.
        tuning = replace(settings, epochs=2, adversarial=0.8 * settings.adversarial)
        real = self.rows[self._teacher_rows()]
        after = runner.fit("Fine-tuning", tuning, real, held_out, callbacks, rate_scale=0.4)

        now = runner.probabilities(held_out)
        if self.parts.can_select and all(
            self._errors_and_loss(probabilities) < self._errors_and_loss(now)
        ):
            runner.progress.note(
                "Validation was better without the teacher, so that model is kept."
            )
            restore(variables, tokens, undistilled)
            return before
        return after

    def show_predictions(self, transfer: np.ndarray) -> tuple[float, ...]:
        """In place of a score, for a run with no labelled rows. Returns the classes' shares."""
        probabilities = self.runner.probabilities(transfer[: len(self.unlabelled)])
        predicted = probabilities.argmax(axis=1)
        lines = ["With no labelled rows to learn from, the model finds:"]
        for code, name in enumerate(self.model.classes):
            rows = np.flatnonzero(predicted == code)
            lines.append(f"{printable(name)}, in {len(rows) / len(predicted):.0%} of the texts")
            # The unlabelled texts are shuffled, so these are typical ones and not the best.
            lines += [f"  {self.unlabelled[row][:90]!r}" for row in rows[:SHOWN_TEXTS]]
        if not len(self.held_out):
            lines.append(
                "It has no score, and is not calibrated. For a score, label 100 random "
                "texts and run `textcnn evaluate` on them."
            )
        self.runner.progress.note("\n".join(lines))
        return tuple(probabilities.mean(axis=0, dtype=float).tolist())

    def _teacher_rows(self) -> np.ndarray:
        lengths, seed = self.runner.corpus.lengths, self.model.settings.seed
        return teacher_rows(self.parts.train, lengths(self.rows), lengths(self.held_out), seed)

    def _snippet_words(self, studied: np.ndarray) -> int:
        if not self.encoder:
            return 0
        settings = self.model.settings
        if settings.preset == "best":
            real = self.runner.corpus.lengths(studied).sum() + 20 * len(self.unlabelled)
            usual = np.clip(BEST_WORDS_PER_WORD * real, 2 * FEW_LABEL_WORDS, BEST_WORDS)
        else:  # the snippets thin out as the labels grow, so that no size of data is a cliff
            usual = FEW_LABEL_WORDS * np.clip(2 - 2 * len(self.rows) / FEW_ROWS, 0, 1)
        return round(settings.synthetic_text * usual)

    def _transfer_rows(self, validation_probabilities: np.ndarray | None) -> np.ndarray:
        """Adds the transfer texts to the corpus, with their soft labels."""
        runner, model, corpus = self.runner, self.model, self.runner.corpus
        studied = self._teacher_rows()
        described = class_descriptions(model.classes, self.descriptions)
        labelled, words = self.parts.train.take(studied), self._snippet_words(self.rows[studied])
        texts = transfer_texts(labelled, self.unlabelled, described, model, words)
        rows = corpus.add(texts, lambda at: (targets[at], np.ones(len(at), np.float32)))

        student = None
        if validation_probabilities is not None:
            blended_on = self.parts.validation.take(
                np.arange(len(self.held_out) * self.parts.can_select)
            )
            student = Student(runner.probabilities(rows), validation_probabilities, blended_on)
        identity = model.settings.seed, described, self.encoder and self.encoder.identity
        digest = blake2b(repr(identity).encode() + corpus.fingerprint(self.rows), digest_size=16)
        digest.update(
            ascii((list(labelled.texts), len(self.unlabelled), model.multi_label)).encode()
        )
        digest.update((student.transfer if student else model.embedding()).tobytes())

        def compute() -> np.ndarray:
            given = self.encoder, model, labelled, described, texts, len(self.unlabelled), student
            with runner.progress.bar("The teacher is reading", len(labelled) + len(texts)) as bar:
                return soft_labels(*given, lambda count: bar.update(min(count, bar.total - bar.n)))

        key = digest.hexdigest()
        targets = runner.cached(key, lambda: _latest_soft_labels(key, compute))
        return rows

    def _errors_and_loss(self, probabilities: np.ndarray) -> np.ndarray:
        model, (targets, weights) = self.model, self.runner.corpus.targets(self.held_out)
        temperature, _ = calibration.on_validation(
            probabilities, self.parts.validation.labels, model
        )
        calibrated = calibration.with_temperature(probabilities, temperature, model.multi_label)
        wrong = 1 - targets[np.arange(len(targets)), calibrated.argmax(axis=1)]
        return [wrong, cross_entropy(calibrated, targets, model.multi_label)] @ weights


def _latest_soft_labels(key: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """A fit that differs from the last only in how the CNN trains, as in `tune`, reuses them."""
    if (found := _latest.get(key)) is None:
        _latest.clear()
        found = _latest[key] = compute()
    return found
