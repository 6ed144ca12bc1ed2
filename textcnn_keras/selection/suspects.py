"""Likely wrong labels: those that a model which never saw the row disagrees with."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from textcnn_keras.data.examples import Examples
from textcnn_keras.data.labels import Labels
from textcnn_keras.inference.predictor import Predictor
from textcnn_keras.metrics import scores_of
from textcnn_keras.selection.folds import out_of_fold

CHUNK_ROWS = 2048
SYNTHETIC_TEXT = 0.15


class Suspect(NamedTuple):
    """In a multi-label task the labels are lists, and a probability is that of the exact list."""

    row: int
    text: str
    label: Any
    suggested: Any
    label_probability: float
    suggested_probability: float


def find_wrong_labels(
    texts: Iterable[str], labels: Iterable[Any], folds: int = 5, **settings: Any
) -> list[Suspect]:
    """Find the rows whose label a model that never saw them disagrees with.

    Args:
        texts: a list, an array or a Series of strings.
        labels: their labels.
        folds: how many models to train.
        **settings: keywords of `TextClassifier`.

    Returns:
        Those rows, counted from 0, with the least likely label first.

    >>> find_wrong_labels(texts, ["tech", *labels[1:]], 2, vectors="random", verbose=False)[0].row
    0
    """
    return rank_suspects(Examples.of(texts, labels), folds, settings)


def rank_suspects(examples: Examples, folds: int, settings: dict[str, Any]) -> list[Suspect]:
    # Every row needs a suggestion, so rows of no class count as one more class here.
    settings = settings | {"none_label": None, "min_precision": None}
    # A ranking needs less of the teacher's time than a finished model does.
    settings = {"synthetic_text": SYNTHETIC_TEXT} | settings
    suspects = [
        suspect
        for rows, model in out_of_fold(examples, folds, settings)
        for start in range(0, len(rows), CHUNK_ROWS)
        for suspect in _disagreements(model, examples, rows[start : start + CHUNK_ROWS])
    ]
    return sorted(suspects, key=lambda suspect: (suspect.label_probability, suspect.row))


def _disagreements(model: Predictor, examples: Examples, rows: np.ndarray) -> Iterator[Suspect]:
    part = examples.take(rows)
    probabilities = model.predict_proba(part.texts)
    scores = scores_of(model.trained, part.labels, [probabilities])
    given = _probability_of(part.labels, probabilities).tolist()
    suggested = _probability_of(scores.predictions, probabilities).tolist()
    for at in np.flatnonzero(~scores.right_rows).tolist():
        labels = part.labels[at], scores.predictions[at]
        yield Suspect(int(rows[at]), part.texts[at], *labels, given[at], suggested[at])


def _probability_of(labels: Labels, probabilities: np.ndarray) -> np.ndarray:
    if labels.multi_label:
        return np.where(labels.indicators(), probabilities, 1 - probabilities).prod(1, np.float64)
    return probabilities[np.arange(len(labels)), labels.codes]
