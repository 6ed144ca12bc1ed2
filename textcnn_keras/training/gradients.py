"""What the trainer needs from a route through the model."""

from typing import NamedTuple, Protocol

import numpy as np

from textcnn_keras.training.corpus import Batch


class Gradients(NamedTuple):
    loss: float
    probabilities: np.ndarray  # [texts, classes]
    vectors: np.ndarray  # for the batch's embedding rows
    weights: list[np.ndarray]  # for the weights, as `read` lays them out


class Route(Protocol):
    def read(self) -> list[np.ndarray]:
        """The graph's weights above the embeddings, as matrices. The head's two come last."""

    def write(self, weights: list[np.ndarray]) -> None:
        """Put such weights back into the graph."""

    def gradients(
        self, weights: list[np.ndarray], vectors: np.ndarray, batch: Batch, rng: np.random.Generator
    ) -> Gradients:
        """`vectors` are the summed channels' rows for `batch.rows`."""

    def probabilities(
        self, weights: list[np.ndarray], vectors: np.ndarray, batch: Batch
    ) -> np.ndarray:
        """The forward pass alone, without dropout."""


def step_lengths(push: float, batch: Batch) -> np.ndarray:
    """How far the adversarial step moves each text: `push` for a sentence, less for a phrase."""
    tokens = np.diff(batch.tokens.offsets).clip(max=15)
    return (push * np.sqrt(tokens / 15)).astype(np.float32)
