"""What the charts show. templates/charts.html draws them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from textcnn_keras.metrics import Scores

MAX_POINTS = 200
MAX_MATRIX_CLASSES = 16  # as many columns as can be read on a phone
MIN_BIN_ROWS = 5  # fewer would draw only noise


@dataclass(frozen=True)
class Axis:
    ticks: list[float]
    format: str = "{:g}"

    @classmethod
    def covering(cls, low: float, high: float, least_step: float, format: str = "{:g}") -> Axis:
        """With about five ticks, at round numbers."""
        rough = max((high - low) / 5, least_step)
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * n for n in (1, 2, 5, 10) if power * n >= rough)
        last = math.ceil(high / step)
        first = min(math.floor(low / step), last - 1)
        return cls([n * step for n in range(first, last + 1)], format)

    def share(self, value: float) -> float:
        """How far along the axis the value lies, from 0 to 1."""
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    lines: dict[str, Sequence[tuple[float, float]]]


@dataclass(frozen=True)
class Matrix:
    names: list[Any]
    counts: list[list[int]]  # [given, predicted]
    totals: list[int]  # the rows of each given class


def learning_curve(history: dict[str, list[float]], figure: str) -> Chart:
    series = {"training": history.get(figure, []), "validation": history.get(f"val_{figure}", [])}
    values, epochs = np.concatenate(list(series.values())), len(series["training"])
    every = math.ceil(epochs / MAX_POINTS)
    lines: Any = {name: list(enumerate(line, 1))[::every] for name, line in series.items() if line}
    y = Axis.covering(values.min(), values.max(), 0.01, "{:g}" if figure == "loss" else "{:.0%}")
    return Chart(Axis.covering(min(epochs - 1, 1), epochs, 1), y, lines)


def reliability(bins: np.ndarray) -> Chart:
    axis = Axis.covering(0, 1, 0.2, "{:.0%}")
    points = bins[bins[:, 2] >= MIN_BIN_ROWS, :2].tolist()
    return Chart(axis, axis, {"ideal": [(0, 0), (1, 1)], "model": points})


def confusion_matrix(scores: Scores, confusions: sparse.csr_matrix) -> Matrix:
    """Of too many classes, those of the commonest confusions, with each pair side by side."""
    shown = list(range(len(scores.classes)))
    if len(shown) > MAX_MATRIX_CLASSES:
        given, predicted, rows = sparse.find(confusions)
        pairs = np.column_stack([given, predicted])[np.argsort(-rows, kind="stable")]
        shown = list(dict.fromkeys([*pairs.ravel().tolist(), *shown]))[:MAX_MATRIX_CLASSES]
    counts = confusions[shown][:, shown].toarray() + np.diag(scores.hits[shown])
    return Matrix(scores.classes[shown].tolist(), counts.tolist(), scores.actual[shown].tolist())
