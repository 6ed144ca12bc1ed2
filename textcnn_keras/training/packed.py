"""The fast route: a batch as one unpadded stream, with its gradients worked out by hand.

Only the batch's distinct tokens are multiplied by the filters. Max pooling then passes a gradient
to just one window for each text and filter, so the way back is a short list of links.
"""

from typing import Any

import numpy as np
from scipy.special import expit, log_softmax

from textcnn_keras.backend import keras
from textcnn_keras.compiled import compiled
from textcnn_keras.config import Settings
from textcnn_keras.inference.windows import (
    branch_layout,
    empty_table,
    pool_batch,
    stack_taps,
    unstack_taps,
)
from textcnn_keras.training.corpus import Batch
from textcnn_keras.training.gradients import Gradients


class PackedRoute:
    """`push` is the length of the adversarial step that each text's embeddings take."""

    def __init__(self, graph: keras.Model, settings: Settings, push: float) -> None:
        self._layout, self._filters = branch_layout(settings), settings.num_filters
        self._convolutions = [graph.get_layer(f"conv_{b}") for b in range(len(self._layout))]
        self._head = graph.get_layer("head")
        self._multi_label = self._head.activation is keras.activations.sigmoid
        self._dropout, self._push = np.float32(settings.dropout), push

    def read(self) -> list[np.ndarray]:
        kernels, biases = zip(*(layer.get_weights() for layer in self._convolutions), strict=True)
        head, head_bias = self._head.get_weights()
        return [stack_taps(kernels), np.concatenate(biases)[None], head, head_bias[None]]

    def write(self, weights: list[np.ndarray]) -> None:
        taps, biases, head, head_bias = weights
        kernels = unstack_taps(taps, self._layout, self._filters)
        rows = biases.reshape(-1, self._filters)
        for layer, kernel, bias in zip(self._convolutions, kernels, rows, strict=True):
            layer.set_weights([kernel, bias])
        self._head.set_weights([head, head_bias[0]])

    def gradients(
        self, weights: list[np.ndarray], vectors: np.ndarray, batch: Batch, rng: np.random.Generator
    ) -> Gradients:
        taps, biases, head, head_bias = weights
        ids, offsets = batch.tokens
        peaks, winners = self._pool(taps, vectors, batch)
        maps = peaks + biases  # [texts, features], before the ReLU
        kept = (rng.random(maps.shape, np.float32) >= self._dropout) & (maps > 0)
        gates = kept / (1 - self._dropout)
        # Link i says: feature `cells[i]` read the token at `places[i]` with tap `columns[i]`.
        cells, places, columns = _links(kept, winners, offsets, self._layout, self._filters)

        def backward(maps: np.ndarray, inputs: np.ndarray, sources: np.ndarray) -> tuple[Any, ...]:
            features = np.maximum(maps, 0) * gates
            loss, probabilities, d_logits = self._loss(features @ head + head_bias, batch)
            d_maps = d_logits @ head.T * gates * (maps > 0)
            amounts = d_maps.take(cells)
            d_weights = [
                _scatter(len(taps), columns, amounts, inputs, sources),
                d_maps.sum(axis=0, keepdims=True),
                features.T @ d_logits,
                d_logits.sum(axis=0, keepdims=True),
            ]
            return loss, probabilities, amounts, d_weights

        rows = ids[places]
        loss, probabilities, amounts, d_weights = backward(maps, vectors, rows)
        if self._push:
            moved = _scatter(len(ids), places, amounts, taps, columns)
            _step_uphill(moved, vectors, ids, offsets, self._push)
            # The moved text keeps its winning windows, which spares a second convolution.
            maps = _window_sums(maps.shape, cells, moved, places, taps, columns) + biases
            *_, more_amounts, more_weights = backward(maps, moved, places)
            amounts += more_amounts
            for gradient, more in zip(d_weights, more_weights, strict=True):
                gradient += more
        d_vectors = _scatter(len(vectors), rows, amounts, taps, columns)
        return Gradients(loss, probabilities, d_vectors, d_weights)

    def probabilities(self, weights: list[np.ndarray], vectors: np.ndarray, batch: Batch) -> Any:
        taps, biases, head, head_bias = weights
        features = np.maximum(self._pool(taps, vectors, batch)[0] + biases, 0)
        return self._loss(features @ head + head_bias, batch)[1]

    def _pool(self, taps: np.ndarray, vectors: np.ndarray, batch: Batch) -> tuple[np.ndarray, ...]:
        table = empty_table(len(vectors), len(taps), np.float32)
        np.matmul(vectors, taps.T, out=table)
        return pool_batch(table, *batch.tokens, self._layout, self._filters)

    def _loss(self, logits: np.ndarray, batch: Batch) -> tuple[float, np.ndarray, np.ndarray]:
        """The mean cross-entropy, the probabilities, and the gradient for the logits."""
        shares = batch.weights[:, None] / len(logits)
        if self._multi_label:
            probabilities = expit(logits)
            losses = np.logaddexp(0, logits) - batch.targets * logits
        else:
            logs = log_softmax(logits, axis=1)
            probabilities, losses = np.exp(logs), -batch.targets * logs
        errors = probabilities - batch.targets
        errors[np.abs(errors) < 1e-12] = 0  # these would end as denormal numbers, which are slow
        return float((losses * shares).sum()), probabilities, errors * shares


@compiled
def _links(
    kept: np.ndarray, winners: np.ndarray, offsets: np.ndarray, layout: np.ndarray, filters: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One link for each token in a kept feature's winning window, ordered by tap for the cache."""
    texts, features = kept.shape
    cells, places, columns = np.empty((3, texts * filters * layout[:, 0].sum() + 1), np.int32)
    count = 0
    for feature in range(features):
        width, _, _, first_column = layout[feature // filters]
        for tap in range(width):
            column = first_column + tap * filters + feature % filters
            for text in range(texts):
                place = offsets[text] + winners[text, feature] + tap
                cells[count], places[count], columns[count] = (
                    text * features + feature,
                    place,
                    column,
                )
                count += (
                    kept[text, feature] & (offsets[text] <= place) & (place < offsets[text + 1])
                )
    return cells[:count], places[:count], columns[:count]


@compiled
def _scatter(
    size: int, targets: np.ndarray, amounts: np.ndarray, matrix: np.ndarray, sources: np.ndarray
) -> np.ndarray:
    """`size` rows, where link i adds `amounts[i] * matrix[sources[i]]` to row `targets[i]`."""
    sums = np.zeros((size, matrix.shape[1]), np.float32)
    for link in range(len(amounts)):
        target, source, amount = np.uint32(targets[link]), np.uint32(sources[link]), amounts[link]
        for k in range(matrix.shape[1]):
            sums[target, k] += amount * matrix[source, k]
    return sums


@compiled
def _step_uphill(
    slopes: np.ndarray, vectors: np.ndarray, ids: np.ndarray, offsets: np.ndarray, push: float
) -> None:
    """Overwrite each text's `slopes` with its embeddings, moved `push` along those slopes."""
    for text in range(len(offsets) - 1):
        own = slopes[offsets[text] : offsets[text + 1]]
        squares = 1e-30
        for slope in own.ravel():
            squares += np.float64(slope) ** 2
        scale = np.float32(push / np.sqrt(squares))
        for place in range(len(own)):
            row, vector = own[place], vectors[ids[offsets[text] + place]]
            for k in range(len(row)):
                row[k] = vector[k] + scale * row[k]


@compiled
def _window_sums(
    shape: tuple[int, int],
    cells: np.ndarray,
    inputs: np.ndarray,
    places: np.ndarray,
    taps: np.ndarray,
    columns: np.ndarray,
) -> np.ndarray:
    sums = np.zeros(shape[0] * shape[1], np.float32)
    for link in range(len(cells)):
        place, column, product = np.uint32(places[link]), np.uint32(columns[link]), np.float32(0)
        for k in range(taps.shape[1]):
            product += inputs[place, k] * taps[column, k]
        sums[cells[link]] += product
    return sums.reshape(shape)
