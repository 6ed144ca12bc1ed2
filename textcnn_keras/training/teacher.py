"""The `best` preset: a sentence encoder teaches the CNN.

The encoder reads far better than the CNN but far more slowly. Fitted to the labels, it labels
spans of the training texts and any unlabelled texts, and the CNN trains on those too.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from textcnn_keras.config import Settings
from textcnn_keras.data.examples import Examples
from textcnn_keras.progress import Progress


class Lessons(NamedTuple):
    """More texts to follow the training rows, and the targets and weights for both."""

    texts: Sequence[str]
    targets: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Teacher:
    def __init__(
        self, rows: Examples, unlabelled: Sequence[str], settings: Settings, progress: Progress
    ) -> None:
        raise NotImplementedError
