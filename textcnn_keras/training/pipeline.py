"""A training run from start to end: split, initialise, fit, distil, calibrate and refit."""

import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from textcnn_keras.config import Settings, continuing
from textcnn_keras.data.examples import Examples
from textcnn_keras.distillation.replay import adds_classes_to_its_rows, missing_rows
from textcnn_keras.distillation.soft_labels import teacher_encoder
from textcnn_keras.distillation.transfer_texts import usable_unlabelled
from textcnn_keras.errors import InputError
from textcnn_keras.metrics import Scores, scores_of
from textcnn_keras.models import weights_of
from textcnn_keras.progress import Progress
from textcnn_keras.trained import Trained
from textcnn_keras.training import calibration, provenance
from textcnn_keras.training.abstention import with_abstention, with_none_output
from textcnn_keras.training.batches import SHORT_TEXT, Corpus
from textcnn_keras.training.checks import class_weights
from textcnn_keras.training.distillation import Distillation, teacher_timing
from textcnn_keras.training.distribution import is_chief, strategy
from textcnn_keras.training.initialization import extended_model, new_model, shrink_for_new_classes
from textcnn_keras.training.numba_step import NumbaTrainer
from textcnn_keras.training.optimizers import serializable
from textcnn_keras.training.stage import NO_ROWS, StageRunner
from textcnn_keras.training.validation import Split, seen_texts, split
from textcnn_keras.vectors.languages import REVISIONS

MIN_REFIT_SHARE = 0.03  # fewer held-out rows than this would not repay the time
CONTINUING_EPOCHS, RELEARNING_EPOCHS = 0.3, 0.6  # of those from scratch
THRESHOLD_ROWS, MAX_THRESHOLD_SHARE = 500, 0.25  # to hold out for a model that abstains


@dataclass(frozen=True)
class TrainingResult:
    trained: Trained
    history: dict[str, list[float]]
    best_epoch: int  # counted from 1
    split: Split
    trained_on: Examples  # with the validation rows, after a refit
    validation_probabilities: np.ndarray  # calibrated, and from before any refit on those rows
    scores: Scores | None  # of those
    checkpoints: list[Path]  # to delete once the model is saved
    locks: ExitStack = field(default_factory=ExitStack)  # guard them until then


def train(
    examples: Examples,
    settings: Settings,
    validation: Examples | None,
    callbacks: Sequence[Any],
    unlabelled: Sequence[str],
    descriptions: Mapping[Any, str],
    parent: Trained | None,
    checkpoints: Path | None,
) -> TrainingResult:
    strategy()  # workers must join their cluster before TensorFlow runs anything
    if checkpoints and is_chief():
        checkpoints.mkdir(parents=True, exist_ok=True)  # fail now, if it cannot be written
    data = provenance.data_record(examples, unlabelled)
    run = _Run(examples, settings, validation, parent, len(unlabelled))
    run.initialise(unlabelled, descriptions, checkpoints)
    run.add_transfer_texts()
    run.fit_and_calibrate(callbacks)
    run.refit()
    return run.result(data)


class _Run:
    """Starts by splitting the rows. Its public methods are the later steps, in their order."""

    def __init__(
        self,
        examples: Examples,
        settings: Settings,
        validation: Examples | None,
        parent: Trained | None,
        unlabelled: int,
    ) -> None:
        self.progress, self.parent = Progress(settings.verbose), parent
        self.labels = labels = examples.labels
        weight_of_class = class_weights(labels, settings)
        self.examples = examples = examples.weighted(weight_of_class)
        given = validation and validation.of_classes(labels.classes).weighted(weight_of_class)
        if given:  # one label for each row serves a multi-label task too
            given = replace(given, labels=replace(given.labels, multi_label=labels.multi_label))
        self.has_own_validation = bool(given)

        # `best` has a better teacher than the parent, as long as every class has rows.
        all_have_rows = labels.counts().all()
        prefers_encoder = settings.preset == "best" and all_have_rows
        self.missing_rows = missing_rows(parent, examples) if parent and not prefers_encoder else 0
        # Given epochs may be too few to learn the old classes again.
        self.relearns = (
            parent and not settings.epochs and adds_classes_to_its_rows(parent, examples)
        )
        # Few rows cannot teach a new class its bounds, so an automatic encoder helps as at first.
        as_at_first = not parent or (self.relearns and parent.settings.vectors in REVISIONS)
        timing = teacher_timing(settings, labels, unlabelled, continues=not as_at_first)
        self.teacher_timing = timing = None if self.missing_rows else timing
        if self.missing_rows and not all_have_rows:  # a score on some classes would pass for all
            settings = replace(settings, dev_fraction=0.0)
        share = _dev_fraction(settings, len(examples), timing)
        self.settings = replace(settings, dev_fraction=share)
        self.parts = split(examples, given, self.settings, parent, self.progress)

    def initialise(
        self, unlabelled: Sequence[str], descriptions: Mapping[Any, str], checkpoints: Path | None
    ) -> None:
        """The tokenizer and the starting weights, and the texts as token ids."""
        parts, settings, labels, progress = self.parts, self.settings, self.labels, self.progress
        texts = parts.train.texts
        if unlabelled:
            unlabelled = usable_unlabelled(unlabelled, parts.validation, settings.seed, progress)
            if not (texts := [*texts, *unlabelled]):
                raise InputError(
                    "Every unlabelled text is a copy of a validation text. Add others."
                )
        encoder = teacher_encoder(settings, texts, progress) if self.teacher_timing else None
        if self.parent:
            settings = continuing(self.parent.settings, settings)
            model = extended_model(self.parent, texts, labels, settings, progress)
        else:
            model = new_model(texts, labels, settings, progress)
        self.model, self.settings = model, model.settings

        self.corpus = corpus = Corpus(model.tokenizer, len(labels.classes))
        self.rows, self.held_out = (corpus.add(part.texts, part.targets) for part in parts[:2])
        if cut := np.count_nonzero(corpus.lengths(self.rows) > settings.max_tokens):
            progress.note(
                f"{cut:,} texts are cut at max_tokens={settings.max_tokens} for training. "
                "Prediction reads whole texts."
            )
        self.runner = StageRunner(model, labels, corpus, parts.can_select, progress, checkpoints)
        self.teacher = Distillation(
            self.runner, model, parts, self.rows, self.held_out, encoder, unlabelled, descriptions
        )

    def add_transfer_texts(self) -> None:
        """Those that a teacher labels before training. The number of epochs then follows."""
        self.transfer, self.repeats = NO_ROWS, 1
        if self.teacher_timing == "first":
            self.transfer, self.repeats = self.teacher.mixed_rows()
        elif self.parent and self.missing_rows:
            self.transfer, self.repeats = self.teacher.replayed_rows(self.parent, self.missing_rows)
        self.mixed = np.append(self.rows.repeat(self.repeats), self.transfer)
        share = RELEARNING_EPOCHS if self.relearns else CONTINUING_EPOCHS if self.parent else 1
        usual = _epochs(self.corpus, self.mixed, len(self.labels.classes), self.settings, share)
        self.settings = replace(self.settings, epochs=self.settings.epochs or usual)
        self.model = replace(self.model, settings=self.settings)

    def fit_and_calibrate(self, callbacks: Sequence[Any]) -> None:
        runner, model, parent = self.runner, self.model, self.parent
        # Scrambled texts are as new to a model after more training as before, unlike any real row.
        self.probe = probe = self.corpus.add_scrambled(self.rows, self.settings.seed)
        inherited = parent and calibration.of_parent(parent, model, runner.probabilities(probe))
        if self.relearns:
            shrink_for_new_classes(runner.graph)
        self.stage = runner.fit("Training", self.settings, self.mixed, self.held_out, callbacks)
        if self.teacher_timing == "after":
            self.stage = self.teacher.after(self.stage, callbacks)

        self.uncalibrated = raw = runner.probabilities(self.held_out)
        if inherited and not self.parts.can_select:
            self.calibration = calibration.matching(inherited, runner.probabilities(probe), model)
        else:
            self.calibration = calibration.on_validation(raw, self.parts.validation.labels, model)
        self.probabilities = self._calibrated(raw)

    def refit(self) -> None:
        """Go on training with the validation rows too."""
        runner, stage, held_out = self.runner, self.stage, self.held_out
        self.refitted = (
            self.settings.refit
            and not self.has_own_validation
            and not stage.intervened  # the model that a user's callbacks left is the one they get
            and len(held_out) >= max(MIN_REFIT_SHARE * len(self.examples), 1)
        )
        if not self.refitted:
            return
        before = runner.probabilities(self.probe)
        shorter = replace(stage.settings, epochs=math.ceil(stage.last_epoch / 2))
        everything = np.append(self.mixed, held_out.repeat(self.repeats))
        runner.fit("Refitting on all rows", shorter, everything, rate_scale=stage.rate_scale)
        after = runner.probabilities(self.probe)
        if self.parent or len(held_out) >= calibration.MIN_ROWS:
            self.calibration = calibration.after_refit(self.calibration, before, after, self.model)
        if self.settings.abstains:  # the threshold must suit the finished model
            self.probabilities = self._calibrated(
                calibration.as_after_refit(self.uncalibrated, before, after, self.model.multi_label)
            )

    def result(self, data: dict[str, Any]) -> TrainingResult:
        trained, probabilities, warnings = self._trained(), self.probabilities, list[str]()
        truth, encoder = self.parts.validation.labels, self.teacher.encoder
        if self.settings.abstains:
            trained, probabilities = with_none_output(trained, probabilities)
            trained, warnings = with_abstention(trained, probabilities, truth, self.parent)
        for warning in warnings:
            Progress(True).note(f"Warning: {warning}")
        if not len(self.examples):
            self.stage.history.pop("accuracy", None)  # it is only agreement with the teacher

        scores = scores_of(trained, truth, [probabilities]) if len(truth) else None
        record = {
            "data": data | {"validation_rows": len(truth), "refitted_on_them": bool(self.refitted)},
            "teacher": encoder and provenance.encoder_record(encoder.name),
            "scores": {"dev": scores.figures()} if scores else {},
            "warnings": warnings,
        }
        return TrainingResult(
            replace(trained, provenance=provenance.stamp() | trained.provenance | record),
            self.stage.history,
            self.stage.best_epoch,
            self.parts,
            self.examples if self.refitted else self.parts.train,
            probabilities,
            scores,
            self.runner.checkpoints,
        )

    def _calibrated(self, probabilities: np.ndarray) -> np.ndarray:
        temperature = self.calibration.temperature
        return calibration.with_temperature(probabilities, temperature, self.model.multi_label)

    def _trained(self) -> Trained:
        parts, parent = self.parts, self.parent
        engine = "numba" if self.runner.engine is NumbaTrainer else "keras"
        learnt = np.append(parts.train_keys, parts.validation_keys[: None if self.refitted else 0])
        trained = replace(
            self.model,
            settings=serializable(replace(self.settings, engine=engine)),
            weights=weights_of(self.runner.graph),
            temperature=self.calibration.temperature,
            thresholds=self.calibration.thresholds,
            priors=self._priors(),
            seen_texts=seen_texts(parent, learnt),
            read_with=self.examples.read_with or (parent.read_with if parent else None),
        ).rounded_like(self.model)
        # The graph scales only the features.
        trained.weights["head"][1] /= np.float32(trained.temperature)
        return trained

    def _priors(self) -> tuple[float, ...]:
        if not len(self.examples):
            return self.teacher.show_predictions(self.transfer)
        if self.missing_rows and not self.labels.multi_label:  # the rows lack the old classes
            targets, _ = self.corpus.targets(np.append(self.rows, self.transfer)[-10_000:])
            return tuple(targets.mean(axis=0, dtype=float).tolist())
        return self.model.priors


def _dev_fraction(settings: Settings, rows: int, timing: str | None) -> float:
    """The default follows the data, as long as a refit will give the held-out rows back."""
    if not (settings.refit and rows and settings.dev_fraction == Settings.dev_fraction):
        return settings.dev_fraction
    if settings.abstains:
        return max(settings.dev_fraction, min(round(THRESHOLD_ROWS / rows, 2), MAX_THRESHOLD_SHARE))
    # The teacher needs every one of so few rows, and they could calibrate nothing.
    too_few = timing == "first" and settings.dev_fraction * rows < calibration.MIN_ROWS
    return 0.0 if too_few else settings.dev_fraction


def _epochs(
    corpus: Corpus, rows: np.ndarray, classes: int, settings: Settings, share: float
) -> int:
    epochs = 8 * (10_000 / len(rows)) ** 0.4  # more data gets more steps but fewer passes
    epochs *= max(classes / 6, 1) ** 0.25  # many classes take longer to tell apart
    long_share = np.mean(corpus.lengths(rows).clip(max=settings.max_tokens) > 2 * SHORT_TEXT)
    epochs *= 1 + (settings.skimming > 0) * long_share
    epochs *= 1 + 2 * settings.token_dropout * corpus.unspaced_share(rows)
    return max(2, min(60, round(share * epochs)))
