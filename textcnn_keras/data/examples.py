"""Texts with their labels: what training and scoring take."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textcnn_keras.data.labels import Labels
from textcnn_keras.data.spool import ChosenTexts


@dataclass(frozen=True)
class Examples:
    texts: Sequence[str]
    labels: Labels
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: np.ndarray) -> "Examples":
        weights = None if self.weights is None else self.weights[rows]
        return Examples(ChosenTexts(self.texts, rows), self.labels.take(rows), weights)
