"""The `best` preset: a sentence encoder teaches the CNN.

An encoder reads better than the CNN, and a thousand times more slowly. Here it is fitted to the
labels and blended with the CNN as trained so far. The two then label made-up snippets and any
unlabelled texts, and the CNN goes on training with those.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax
from sklearn.kernel_ridge import KernelRidge

from textcnn_keras.data.examples import Examples
from textcnn_keras.inference.predictor import Predictor
from textcnn_keras.progress import Progress
from textcnn_keras.text.tokenizer import Tokenizer
from textcnn_keras.training.calibration import cross_entropy
from textcnn_keras.vectors.encoder import MAX_TOKENS, Encoder
from textcnn_keras.vectors.languages import encoder_for
from textcnn_keras.vectors.sources import names_encoder

# These bound the encoder's time, whatever the size of the corpus.
MAX_STUDIED_ROWS, MAX_DEV_ROWS, MAX_READ_TOKENS = 10_000, 2_000, 400_000
MAX_UNLABELLED, MAX_SNIPPETS = 100_000, 50_000

SNIPPETS_PER_ROW, SNIPPET_TOKENS = 10, 10
SWAPPED_SHARE = 0.2
USUAL_BLEND = np.array([3.5, 0.3, 0.0])  # the encoder's weight, the CNN's, and an offset


class Lessons(NamedTuple):
    texts: list[str]
    probabilities: np.ndarray


def make_lessons(
    student: Predictor, rows: Examples, dev: Examples, unlabelled: Sequence[str], progress: Progress
) -> Lessons:
    settings, rng = student.trained.settings, np.random.default_rng(student.trained.settings.seed)
    named = names_encoder(settings.vectors) and not Path(settings.vectors).is_file()
    encoder = Encoder(settings.vectors if named else encoder_for(rows.texts), progress)
    studied = _within_budget(rows, MAX_STUDIED_ROWS, student.tokenizer, rng)
    dev = _within_budget(dev, MAX_DEV_ROWS, student.tokenizer, rng)
    texts = [*unlabelled, *_snippets([*studied.texts, *unlabelled], student.tokenizer, rng)]
    judged = [*dev.texts, *texts]

    vectors = encoder.embed_texts([*studied.texts, *judged], "The teacher is reading")
    known, unknown = np.split(vectors, [len(studied)])
    ridge = KernelRidge(alpha=0.3, kernel="rbf", gamma=1 / (known.var(axis=0).sum() + 1e-12))
    ridge.fit(known, *studied.targets(np.arange(len(studied))))
    scores = np.concatenate(
        [ridge.predict(part) for part in np.array_split(unknown, 1 + len(unknown) // 2000)]
    )

    own = student.predict_proba(judged).clip(1e-9, 1 - 1e-7)
    own_logits = logit(own) if student.multi_label else np.log(own)
    opinions = np.stack([scores - 0.5, own_logits, np.ones_like(own)], axis=-1)
    blend = _best_blend(opinions[: len(dev)], dev)
    return Lessons(texts, _blended(opinions[len(dev) :], blend, student.multi_label))


def _within_budget(
    rows: Examples, most: int, tokenizer: Tokenizer, rng: np.random.Generator
) -> Examples:
    """As many rows as the encoder has time for, with a preference for the longer ones."""
    rows = rows.take(rng.permutation(len(rows))[: 20 * most])
    lengths = np.array([len(tokenizer.encode([text[:4000]]).ids) for text in rows.texts], int)
    lengths = lengths.clip(1, MAX_TOKENS)
    order = np.argsort(rng.exponential(1 / lengths))[:most]
    return rows.take(order[lengths[order].cumsum() <= MAX_READ_TOKENS])


def _snippets(texts: list[str], tokenizer: Tokenizer, rng: np.random.Generator) -> list[str]:
    """Short stretches of the texts: half joined in pairs, and half with some tokens swapped.

    Swapped-in words from the whole vocabulary teach the CNN words that no training text has.
    """
    words = [entry for entry in tokenizer.vocabulary if entry.isalpha() and len(entry) > 1] or [""]

    def stretch() -> list[str]:
        text = texts[rng.integers(len(texts))][:4000]
        starts = [*tokenizer.encode_with_spans(text)[1][:, 0], len(text)]
        size = min(int(rng.integers(1, SNIPPET_TOKENS + 1)), len(starts) - 1)
        first = rng.integers(len(starts) - size)
        return [text[starts[i] : starts[i + 1]] for i in range(first, first + size)]

    def swapped(token: str) -> str:
        return f" {words[rng.integers(len(words))]} " if rng.random() < SWAPPED_SHARE else token

    count = min(SNIPPETS_PER_ROW * len(texts), MAX_SNIPPETS) // 2
    pairs = ["".join([*stretch(), " ", *stretch()]) for _ in range(count)]
    return pairs + ["".join(map(swapped, stretch())) for _ in range(count)]


def _blended(opinions: np.ndarray, blend: np.ndarray, multi_label: bool) -> np.ndarray:
    logits = opinions @ blend.astype(np.float32)
    return (expit(logits) if multi_label else softmax(logits, axis=1)).astype(np.float32)


def _best_blend(opinions: np.ndarray, dev: Examples) -> np.ndarray:
    """The blend that suits the dev rows, held near the usual one where they are few."""
    targets, multi_label = dev.labels.indicators(), dev.labels.multi_label

    def loss(blend: np.ndarray) -> float:
        losses = cross_entropy(_blended(opinions, blend, multi_label), targets, multi_label)
        return losses.sum() + np.square(blend - USUAL_BLEND).sum()

    return minimize(loss, USUAL_BLEND, method="Nelder-Mead").x
