"""Texts with their labels: what training and scoring take."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from textcnn_keras.data.labels import Labels, absent_from
from textcnn_keras.data.spool import ChosenTexts
from textcnn_keras.errors import InputError
from textcnn_keras.text.texts import as_text_list, check_texts


@dataclass(frozen=True)
class Examples:
    texts: Sequence[str]
    labels: Labels
    weights: np.ndarray | None = None
    read_with: dict[str, Any] | None = None  # the columns that a file was read from

    @classmethod
    def of(
        cls,
        texts: Iterable[str],
        labels: Iterable[Any],
        weights: Iterable[float] | None = None,
        *,
        may_be_empty: bool = False,
    ) -> Examples:
        """Check and pair up lists, arrays or Series, by position."""
        check_texts(texts := as_text_list(texts))
        found = cls(texts, read_labels(labels), None if weights is None else _weights(weights))
        for name, column in {"labels": found.labels, "weights": found.weights}.items():
            if column is not None and len(column) != len(texts):
                raise InputError(f"There are {len(texts):,} texts but {len(column):,} {name}.")
        if not (texts or may_be_empty):
            raise InputError("There are no texts.")
        return found

    @classmethod
    def of_pair(cls, pair: Any, name: str) -> Examples | None:
        """From the optional argument `name`, which is given as (texts, labels)."""
        if pair is not None and not (isinstance(pair, tuple | list) and len(pair) == 2):
            advice = " For a share, set dev_fraction." if name == "dev" else ""
            raise InputError(f"{name} must be (texts, labels).{advice}")
        return None if pair is None else cls.of(*pair)

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: np.ndarray) -> Examples:
        weights = None if self.weights is None else self.weights[rows]
        return Examples(ChosenTexts(self.texts, rows), self.labels.take(rows), weights)

    def at_most(self, rows: int, seed: int) -> Examples:
        """These examples as they are or, if there are more than `rows`, a random sample."""
        if len(self) <= rows:
            return self
        return self.take(np.random.default_rng(seed).permutation(len(self))[:rows])

    def of_classes(self, classes: np.ndarray) -> Examples:
        """Numbered by `classes`. A label that it lacks is dropped, so that row is never right."""
        labels = self.labels.with_classes(classes).first_classes(len(classes))
        return replace(self, labels=replace(labels, classes=classes))

    def without(self, label: Any) -> Examples:
        """With the rows of this label as examples of no class."""
        return replace(self, labels=self.labels.without(label))

    def with_more_classes(self, names: Iterable[Any]) -> Examples:
        """With a class for each of `names`, even one that no row has."""
        labels = self.labels
        if not (new := absent_from(labels.classes, names)):
            return self
        classes = Labels.of([*labels.classes.tolist(), *new]).classes
        return replace(self, labels=replace(labels.with_classes(classes), classes=classes))

    def weighted(self, weight_of_class: np.ndarray) -> Examples:
        """With each row's weight multiplied by the mean weight of its classes."""
        if self.weights is None and (weight_of_class == 1).all():
            return self
        totals = np.concatenate([[0], weight_of_class[self.labels.codes].cumsum()])
        sizes = np.diff(self.labels.starts)
        weights = np.where(sizes, np.diff(totals[self.labels.starts]) / sizes.clip(1), 1)
        weights = _weights(weights * (1 if self.weights is None else self.weights))
        return replace(self, weights=(weights / weights.mean()).astype(np.float32))

    def targets(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the model should predict for these rows, and how much each counts."""
        weights = np.ones(len(rows), np.float32) if self.weights is None else self.weights[rows]
        return self.labels.take(rows).targets(), weights


def read_labels(labels: Any) -> Labels:
    """From a list, an array, a Series, or a table of one column or of 0 and 1."""
    if isinstance(labels, Labels):
        return labels
    if not isinstance(labels, Iterable) or isinstance(labels, str | Mapping):
        raise InputError(f"Expected one label for each text, but got {labels!r:.60}.")
    if getattr(labels, "ndim", 1) == 1:
        return Labels.of(labels)
    table: Any = labels if hasattr(labels, "tocsr") else np.asarray(labels)
    return Labels.of(table[:, 0]) if table.shape[1:] == (1,) else Labels.of_matrix(table)


def _weights(given: Iterable[float]) -> np.ndarray:
    weights = np.array(given if hasattr(given, "ndim") else list(given), np.float32).ravel()
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise InputError("Weights must be finite, 0 or more, and not all 0.")
    return weights
