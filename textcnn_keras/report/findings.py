"""What a model's predictions on held-out rows show."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from textcnn_keras.data.examples import Examples
from textcnn_keras.inference.explanation import Explanation
from textcnn_keras.inference.predictor import Predictor
from textcnn_keras.metrics import Scores, as_matrix, scores_of

EXCERPT_CHARACTERS = 320
# Nearly all of a multi-label model's probabilities are tiny and right, which would hide the rest.
LEAST_CLAIM = 0.1


@dataclass(frozen=True)
class Mistake:
    given: list[Any]
    predicted: list[Any]
    shown: Explanation  # of the label that is wrong, and with no spans if the model has none
    threshold: float  # of that label, in a multi-label model


@dataclass(frozen=True)
class ClassErrors:
    mistaken_for: list[tuple[Any, int]]  # what its rows got, commonest first. None is no label
    taken_from: list[tuple[Any, int]]  # what the rows that wrongly got it were


class Findings:
    """`probabilities` are the model's for `examples`, which may have labels that it lacks."""

    def __init__(self, model: Predictor, examples: Examples, probabilities: np.ndarray) -> None:
        self.model, self.examples, self.probabilities = model, examples, probabilities
        self.scores = scores = scores_of(model.trained, examples.labels, [probabilities])
        self.labels, self.predictions = scores.truth, scores.predictions
        self.in_scope = np.arange(len(examples))
        if scores.coverage:
            self.in_scope = self.in_scope[scores.coverage.in_scope]
        self._truth = as_matrix(self.labels)
        self._missed = self._truth - scores.found
        self._spurious = as_matrix(self.predictions) - scores.found

    def scores_on(self, rows: np.ndarray) -> Scores:
        """Without abstaining, as a baseline answers."""
        model = replace(self.model.trained, min_confidence=0.0)
        return scores_of(model, self.labels.take(rows), [self.probabilities[rows]])

    @cached_property
    def confusions(self) -> sparse.csr_matrix:
        """[given, predicted]: the rows that miss the one label and wrongly get the other."""
        return (self._missed.T @ self._spurious).tocsr()

    def errors_of(self, code: int) -> ClassErrors:
        names = [*self.scores.classes.tolist(), None]

        def commonest(own: sparse.csr_matrix, other: sparse.csr_matrix) -> list[tuple[Any, int]]:
            in_place = other[own[:, code].nonzero()[0]]
            counts = np.append(in_place.getnnz(axis=0), np.sum(in_place.getnnz(axis=1) == 0))
            order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            return [(names[c], int(counts[c])) for c in order]

        missed, spurious = self._missed, self._spurious
        return ClassErrors(commonest(missed, spurious), commonest(spurious, missed))

    def claims(self) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities to judge calibration by, and whether each came true."""
        if coverage := self.scores.coverage:
            return self.probabilities.max(axis=1)[self.in_scope], coverage.top_right[self.in_scope]
        rows, codes = np.nonzero(self.probabilities >= LEAST_CLAIM)
        return self.probabilities[rows, codes], self._truth.astype(bool).toarray()[rows, codes]

    def mistakes(self, most: int) -> list[Mistake]:
        """The most confident first, and one for each row."""
        wrong = self._spurious - self._missed if self.model.multi_label else self._spurious
        rows, codes, signs = sparse.find(wrong[:, : len(self.model.classes_)])
        claimed = self.probabilities[rows, codes]
        order = np.argsort(-np.where(signs > 0, claimed, 1 - claimed), kind="stable")
        _, firsts = np.unique(rows[order], return_index=True)
        return [self._mistake(rows[at], codes[at]) for at in order[np.sort(firsts)[:most]]]

    def examples_of(self, code: int, most: int) -> list[Mistake]:
        """Rows that miss this class, the worst first, and then rows that wrongly get it."""
        missed, spurious = (m[:, code].nonzero()[0] for m in (self._missed, self._spurious))
        known = code < len(self.model.classes_)
        if known:
            missed = missed[np.argsort(self.probabilities[missed, code], kind="stable")]
        rows = np.append(missed, spurious)[:most]
        if known and self.model.multi_label:
            return [self._mistake(row, code) for row in rows]
        return [self._mistake(row, self.probabilities[row].argmax()) for row in rows]

    def _mistake(self, row: int, code: int) -> Mistake:
        text, label = self.examples.texts[row], self.model.classes_[code].item()
        explainable = self.model.trained.settings.lookup_applies
        spans = self.model.explain(text, label).spans if explainable else []
        shown = Explanation(text, label, float(self.probabilities[row, code]), 0, 0, spans)
        given, predicted = self.labels.names(row), self.predictions.names(row)
        threshold = float(self.model.thresholds[code])
        return Mistake(given, predicted, shown.excerpt(EXCERPT_CHARACTERS), threshold)
