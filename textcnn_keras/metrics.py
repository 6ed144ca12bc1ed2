"""How well predictions match the labels."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, vstack
from sklearn.metrics import precision_recall_fscore_support

from textcnn_keras.confidence import confidence
from textcnn_keras.config import Settings
from textcnn_keras.coverage import Coverage
from textcnn_keras.data.examples import Examples
from textcnn_keras.data.labels import Labels
from textcnn_keras.data.spool import in_chunks
from textcnn_keras.inference.predictor import Predictor
from textcnn_keras.intervals import Ratio
from textcnn_keras.trained import Trained

UNBALANCED = 2  # the largest class's rows over the smallest's
BINS = 10  # of confidence, for the calibration error


@dataclass(frozen=True)
class Scores:
    """A label that the model never learnt is a class that it always misses.

    To abstain is right on a row of no class, and wrong on any other.
    """

    classes: np.ndarray
    multi_label: bool
    right_rows: np.ndarray  # whether each row got exactly its labels
    accuracy: float
    macro_f1: float  # over the classes that occur or are predicted
    micro_f1: float
    # For each class:
    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray
    actual: np.ndarray
    predicted: np.ndarray
    hits: np.ndarray
    # For each row:
    truth: Labels
    predictions: Labels
    found: csr_matrix  # [rows, classes], the hits
    ratio: Ratio  # what the headline is made of
    coverage: Coverage | None = None  # of a single-label model

    @classmethod
    def of(cls, truth: Labels, predictions: Labels) -> Scores:
        truth = truth.with_classes(predictions.classes)
        predictions = replace(predictions, classes=truth.classes)
        given, decided = as_matrix(truth), as_matrix(predictions)
        right_rows, found = (given != decided).getnnz(axis=1) == 0, given.multiply(decided).tocsr()
        actual, predicted, hits = (matrix.getnnz(axis=0) for matrix in (given, decided, found))
        precision, recall, f1, _ = precision_recall_fscore_support(
            given, decided, average=None, zero_division=0
        )
        macro_f1 = float(f1.sum() / max(np.count_nonzero(actual + predicted), 1))
        micro_f1 = Ratio(2 * found.getnnz(axis=1), given.getnnz(axis=1) + decided.getnnz(axis=1))
        accuracy = Ratio(right_rows, np.ones(len(right_rows)))
        overall = predictions.multi_label, right_rows, accuracy.value, macro_f1, micro_f1.value
        by_class = precision, recall, f1, actual, predicted, hits
        ratio = micro_f1 if predictions.multi_label else accuracy
        return cls(truth.classes, *overall, *by_class, truth, predictions, found, ratio)

    @property
    def abstains(self) -> bool:
        return bool(self.coverage and self.coverage.threshold)

    @property
    def headline(self) -> tuple[str, float]:
        """The name and value of the one figure to compare models by."""
        return ("micro F1", self.micro_f1) if self.multi_label else ("accuracy", self.accuracy)

    def per_class(self) -> dict[str, dict[str, Any]]:
        columns = self.classes, self.precision, self.recall, self.f1, self.actual
        return {
            str(name): dict(zip(["precision", "recall", "f1", "rows"], figures, strict=True))
            for name, *figures in zip(*(column.tolist() for column in columns), strict=True)
        }

    def figures(self) -> dict[str, Any]:
        """The scores of all classes together. `interval` is the headline's, at 95%."""
        figures = {"accuracy": self.accuracy, "macro_f1": self.macro_f1, "micro_f1": self.micro_f1}
        rows = {"interval": list(self.ratio.interval()), "rows": len(self.right_rows)}
        own = self.coverage.at(self.coverage.threshold) if self.coverage and self.abstains else {}
        return figures | rows | own

    def summary(self) -> dict[str, Any]:
        curve = {"coverage_curve": self.coverage.curve()} if self.coverage else {}
        return self.figures() | curve | {"classes": self.per_class()}


def selection_measure(labels: Labels, settings: Settings) -> str:
    """The score that picks the epoch and the tuned settings.

    Accuracy would reward a model for ignoring a small class, and macro F1 does not.
    """
    if labels.multi_label:
        return "micro_f1"
    balanced = labels.counts().max() <= UNBALANCED * labels.counts().min()
    return "accuracy" if balanced and settings.class_weight == "none" else "macro_f1"


def evaluate(model: Predictor, examples: Examples) -> Scores:
    chunks = map(model.predict_proba, in_chunks(examples.texts))
    return scores_of(model.trained, examples.labels, chunks)


def scores_of(model: Trained, truth: Labels, probabilities: Iterable[np.ndarray]) -> Scores:
    """`probabilities` come in chunks of rows, so that all need never be held at once."""
    truth = truth.without(model.settings.none_label)
    if model.multi_label:
        thresholds = model.decision_thresholds()
        marks = vstack([csr_matrix(chunk >= thresholds) for chunk in probabilities], "csr")
        return Scores.of(truth, Labels(model.classes, marks.indices, marks.indptr, True))

    def decide(chunk: np.ndarray) -> tuple[np.ndarray, ...]:
        confidences = confidence(chunk) if model.min_confidence else chunk.max(axis=1)
        return chunk.argmax(axis=1), ~model.abstained(chunk), confidences

    best, answered, confidences = map(np.concatenate, zip(*map(decide, probabilities), strict=True))
    starts = np.append(0, answered.cumsum())
    scores = Scores.of(truth, Labels(model.classes, best[answered], starts, False))
    known = as_matrix(scores.truth.first_classes(len(model.classes)))
    top_right = np.ravel(known[np.arange(len(best)), best]) > 0
    in_scope = (known.getnnz(axis=1) > 0) | (not model.min_confidence)
    return replace(
        scores, coverage=Coverage(confidences, top_right, in_scope, model.min_confidence)
    )


def as_matrix(labels: Labels) -> csr_matrix:
    """Sparse [rows, classes], 1 where the row has the class."""
    shape = len(labels), len(labels.classes)
    marks = np.ones(len(labels.codes), np.int32)
    return csr_matrix((marks, labels.codes, labels.starts), shape, copy=True)


def cross_entropy(probabilities: np.ndarray, targets: np.ndarray, multi_label: bool) -> np.ndarray:
    """One loss for each row."""
    losses = -targets * np.log(probabilities.clip(1e-30))
    if multi_label:
        losses -= (1 - targets) * np.log((1 - probabilities).clip(1e-7))
    return losses.sum(axis=1)


def calibration_bins(claimed: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each equal range of confidence that has rows: their mean confidence, accuracy, count."""
    places = np.minimum((claimed * BINS).astype(int), BINS - 1)
    counts = np.bincount(places, minlength=BINS)
    sums = [np.bincount(places, values, BINS) for values in (claimed, right)]
    return np.column_stack([*(total / counts.clip(1) for total in sums), counts])[counts > 0]


def calibration_error(claimed: np.ndarray, right: np.ndarray) -> float:
    """The expected calibration error."""
    means, achieved, counts = calibration_bins(claimed, right).T
    return float(np.average(np.abs(means - achieved), weights=counts))
