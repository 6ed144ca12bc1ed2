"""The `best` preset's teacher.

A sentence encoder reads better than the CNN, and a thousand times more slowly. Here it is fitted to
the labels and blended with the CNN as trained so far. The two then label made-up snippets and any
unlabelled texts, for the CNN to learn from.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import StandardScaler

from textcnn_keras.data.examples import Examples
from textcnn_keras.inference.predictor import Predictor
from textcnn_keras.progress import Progress
from textcnn_keras.text.tokenizer import Tokenizer
from textcnn_keras.training.calibration import cross_entropy
from textcnn_keras.training.snippets import Snippets
from textcnn_keras.vectors.encoder import Encoder
from textcnn_keras.vectors.languages import encoder_for
from textcnn_keras.vectors.sources import names_encoder
from textcnn_keras.vectors.text_reader import MAX_TOKENS, TextReader

# These bound the encoder's time, whatever the size of the corpus.
MAX_STUDIED_ROWS, MAX_DEV_ROWS, MAX_READ_TOKENS = 10_000, 2_000, 400_000
MAX_UNLABELLED, MAX_SNIPPET_WORDS = 100_000, 2_700_000
MAX_PROBABILITIES = 30_000_000  # and this the lessons' memory, whatever the number of classes

SNIPPET_WORDS_PER_WORD = 40
READ_CHARACTERS, CHUNK = 10 * MAX_TOKENS, 4000
USUAL_BLEND = np.array([3.5, 0.3, 0.0])  # the encoder's weight, the CNN's, and an offset
SOFTENING = 1.5  # a teacher's doubts teach too


class Lessons(NamedTuple):
    texts: list[str]
    probabilities: np.ndarray


def rows_to_study(rows: Examples, dev: Examples, tokenizer: Tokenizer, seed: int) -> Examples:
    """As many rows as the encoder has time for, with lengths like those of the dev rows."""
    rng = np.random.default_rng(seed)
    rows = rows.take(rng.permutation(len(rows))[: 20 * MAX_STUDIED_ROWS])
    lengths = _lengths(rows.texts, tokenizer)
    octaves, wanted = (np.log2(n).astype(int) for n in (lengths, _lengths(dev.texts, tokenizer)))
    chances = (1 + np.bincount(wanted, minlength=9))[octaves] / np.bincount(octaves)[octaves]
    order = np.argsort(rng.exponential(1 / chances))[:MAX_STUDIED_ROWS]
    return rows.take(order[lengths[order].cumsum() <= MAX_READ_TOKENS])


def make_lessons(
    student: Predictor,
    studied: Examples,
    dev: Examples,
    unlabelled: Sequence[str],
    progress: Progress,
) -> Lessons:
    settings = student.trained.settings
    sources = [text[:READ_CHARACTERS] for text in (*studied.texts, *unlabelled[:MAX_STUDIED_ROWS])]
    snippets = Snippets(sources, student.tokenizer, settings.seed)
    made_up = snippets.make(min(SNIPPET_WORDS_PER_WORD * snippets.words, MAX_SNIPPET_WORDS))
    rng = np.random.default_rng(settings.seed)
    kept = rng.permutation(len(made_up))[: MAX_PROBABILITIES // len(student.classes_)]
    texts = [*unlabelled, *(made_up[row] for row in kept)]

    named = names_encoder(settings.vectors) and not Path(settings.vectors).is_file()
    encoder = Encoder(settings.vectors if named else encoder_for(studied.texts), progress)
    probabilities = np.empty((len(texts), len(student.classes_)), np.float32)
    with progress.bar("The teacher is reading", len(studied) + len(texts)) as bar:
        teacher = Teacher(TextReader(encoder), student, studied)
        teacher.fit_blend(dev.take(rng.permutation(len(dev))[:MAX_DEV_ROWS]))
        bar.update(len(studied))
        for start in range(0, len(texts), CHUNK):
            chunk = texts[start : start + CHUNK]
            probabilities[start : start + CHUNK] = teacher.label(chunk)
            bar.update(len(chunk))
    return Lessons(texts, probabilities)


class Teacher:
    """Kernel ridge regression on the encoder's reading, blended with the student's own logits."""

    def __init__(self, reader: TextReader, student: Predictor, studied: Examples) -> None:
        self._reader, self._student, self._blend = reader, student, USUAL_BLEND
        self._scaler = StandardScaler()
        self._known = self._scaler.fit_transform(reader.read(studied.texts))
        targets, weights = studied.targets(np.arange(len(studied)))
        self._shares = targets.mean(axis=0)
        self._ridge = KernelRidge(alpha=0.3, kernel="precomputed")
        self._ridge.fit(self._likeness(self._known), targets - self._shares, weights)

    def fit_blend(self, dev: Examples) -> None:
        """Find the blend that suits the dev rows, held near the usual one where they are few."""
        if not len(dev):
            return
        opinions, targets = self._opinions(dev.texts), dev.labels.indicators()

        def loss(blend: np.ndarray) -> float:
            losses = cross_entropy(self._blended(opinions, blend), targets, dev.labels.multi_label)
            return losses.sum() + np.square(blend - USUAL_BLEND).sum()

        self._blend = minimize(loss, USUAL_BLEND, method="Nelder-Mead").x

    def label(self, texts: Sequence[str]) -> np.ndarray:
        return self._blended(self._opinions(texts), self._blend / SOFTENING)

    def _opinions(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, classes, 3], in the order of USUAL_BLEND."""
        features = self._scaler.transform(self._reader.read(texts))
        scores = self._ridge.predict(self._likeness(features)) + self._shares
        own = self._student.predict_proba(texts).clip(1e-9, 1 - 1e-7)
        own_logits = logit(own) if self._student.multi_label else np.log(own)
        return np.stack([scores - 0.5, own_logits, np.ones_like(own)], axis=-1)

    def _blended(self, opinions: np.ndarray, blend: np.ndarray) -> np.ndarray:
        logits = opinions @ blend
        return expit(logits) if self._student.multi_label else softmax(logits, axis=1)

    def _likeness(self, features: np.ndarray) -> np.ndarray:
        """A Gaussian kernel with the studied rows. scikit-learn's would work in float64."""
        kernel = features @ self._known.T
        kernel -= np.square(features).sum(axis=1, keepdims=True) / 2
        kernel -= np.square(self._known).sum(axis=1) / 2
        kernel /= features.shape[1]
        return np.exp(kernel, out=kernel)


def _lengths(texts: Sequence[str], tokenizer: Tokenizer) -> np.ndarray:
    lengths = [len(tokenizer.encode([text[:READ_CHARACTERS]]).ids) for text in texts]
    return np.array(lengths, int).clip(1, MAX_TOKENS)
