"""Backpropagation through max pooling, as sparse matrix products.

Only a filter's winning window has a gradient. `winning_taps` lists those windows' taps in
coordinate form: feature `cells[i]` of the batch read the token at `positions[i]` through the tap
`columns[i]`. Every dense matrix here has the rows that `layout.padded` makes.
"""

from typing import Any

import numpy as np
from scipy.special import expit

from textcnn_keras.kernels.conv_pool import convolve_and_pool
from textcnn_keras.kernels.jit import compiled
from textcnn_keras.kernels.layout import SIMD_WIDTH, empty_table, padded
from textcnn_keras.kernels.simd import (
    add,
    filled,
    horizontal_sum,
    load,
    multiply,
    store,
)


def loss_and_gradients(
    vectors: np.ndarray,  # [distinct tokens, dim]
    dense: list[np.ndarray],  # the filters' taps and biases, the head's kernel and bias
    stream: np.ndarray,  # the texts end to end, as rows of `vectors`
    offsets: np.ndarray,
    layout: np.ndarray,
    targets: np.ndarray,  # [texts, classes]
    weights: np.ndarray,  # [texts]
    dropout_mask: np.ndarray,  # [texts, features]
    epsilons: np.ndarray,  # [texts], for FGM
    multi_label: bool,
) -> tuple[float, np.ndarray, np.ndarray, list[np.ndarray]]:
    """The loss, the probabilities, and the gradients for `vectors` and for `dense`."""
    taps, biases, head, head_bias = dense
    maps, winners = convolve_and_pool(vectors, taps, biases, stream, offsets, layout)
    mask = dropout_mask * (maps > 0)
    cells, positions, columns = winning_taps(mask, winners, offsets, layout)
    rows, shares = stream.take(positions), weights[:, None] / len(weights)

    def backward() -> tuple[Any, ...]:
        features = np.maximum(maps, 0) * mask
        probabilities, losses = _cross_entropy(features @ head + head_bias, targets, multi_label)
        errors = probabilities - targets
        errors[np.abs(errors) < 1e-10] = 0  # these would end as denormal numbers, which are slow
        d_logits = errors * shares
        d_maps = d_logits @ head.T * mask * (maps > 0)
        d_dense = [d_maps.sum(0)[None], features.T @ d_logits, d_logits.sum(0)[None]]
        return float((losses * shares).sum()), probabilities, d_maps.take(cells), d_dense

    loss, probabilities, d_cells, d_dense = backward()
    # What the taps read: the distinct tokens' vectors and then, for FGM, each position's.
    embedded = padded(vectors, spare_rows=len(stream) if epsilons.any() else 0)
    entries: Any = columns, rows, d_cells
    if epsilons.any():
        # The perturbed text keeps its winning windows, which spares a second convolution.
        sparse = cells, positions, columns, d_cells
        fgm_perturb(maps, embedded, stream, offsets, epsilons, taps, *sparse)
        *_, more_cells, more_dense = backward()
        adversarial = columns, len(vectors) + positions, more_cells
        entries = tuple(map(np.concatenate, zip(entries, adversarial, strict=True)))
        d_cells, d_dense = d_cells + more_cells, list(map(np.add, d_dense, more_dense, strict=True))
    d_vectors = sparse_matmul(len(vectors), rows, columns, d_cells, taps)
    return loss, probabilities, d_vectors, [sparse_matmul(len(taps), *entries, embedded), *d_dense]


def _cross_entropy(logits: np.ndarray, targets: np.ndarray, multi_label: bool) -> tuple[Any, Any]:
    """The probabilities and the losses, both [texts, classes]."""
    if multi_label:
        return expit(logits), np.logaddexp(0, logits) - targets * logits
    logs = logits - logits.max(axis=1, keepdims=True)
    logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
    return np.exp(logs), -targets * logs


@compiled
def winning_taps(
    mask: np.ndarray, winners: np.ndarray, offsets: np.ndarray, layout: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`cells`, `positions` and `columns`, for the features that `mask` keeps."""
    texts, features = mask.shape
    filters = features // len(layout)
    cells, positions, columns = np.empty((3, texts * filters * layout[:, 0].sum() + 1), np.uint32)
    count = np.uint64(0)
    for feature in range(features):
        width, _, _, first_column = layout[feature // filters]
        for tap in range(width):
            column = first_column + tap * filters + feature % filters
            for text in range(texts):
                position = offsets[text] + winners[text, feature] + tap
                cells[count], positions[count] = text * features + feature, position
                columns[count] = column
                in_text = (offsets[text] <= position) & (position < offsets[text + 1])
                count += np.uint64((mask[text, feature] != 0) & in_text)
    return cells[:count], positions[:count], columns[:count]


@compiled
def sparse_matmul(
    size: int, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, dense: np.ndarray
) -> np.ndarray:
    """The sparse matrix of `size` rows with `values` at (`rows`, `columns`), times `dense`."""
    starts, order = _sort_by_row(size, rows)
    columns, values = columns[order], values[order]
    product = empty_table(size, dense.shape[1], np.float32)
    for block in range(0, dense.shape[1], SIMD_WIDTH):  # a strip of `dense` stays in the cache
        for row in range(size):
            total = _sum_rows(starts[row], starts[row + 1], columns, values, dense, block)
            store(product, row, block, total)
    return product


@compiled
def fgm_perturb(
    maps: np.ndarray,
    embedded: np.ndarray,
    stream: np.ndarray,
    offsets: np.ndarray,
    epsilons: np.ndarray,
    taps: np.ndarray,
    cells: np.ndarray,
    positions: np.ndarray,
    columns: np.ndarray,
    d_cells: np.ndarray,
) -> None:
    """Move each text by its epsilon along the gradient.

    The last rows of `embedded` get each position's new vector, and `maps` the windows' new values.
    """
    starts, order = _sort_by_row(len(stream), positions)
    cells, columns, d_cells = cells[order], columns[order], d_cells[order]
    moved = embedded[len(embedded) - len(stream) :]
    changes = np.zeros(maps.size, np.float32)
    for text in range(len(maps)):
        squares = np.float32(1e-30)
        for position in range(offsets[text], offsets[text + 1]):
            first, end = starts[position], starts[position + 1]
            for block in range(0, taps.shape[1], SIMD_WIDTH):
                store(moved, position, block, _sum_rows(first, end, columns, d_cells, taps, block))
            squares += _dot(moved, position, moved, position)
            for entry in range(first, end):  # now, while these taps are in the nearest cache
                changes[cells[entry]] += _dot(moved, position, taps, columns[entry])
        scale = epsilons[text] / np.sqrt(squares)
        for feature in range(maps.shape[1]):
            maps[text, feature] += scale * changes[text * maps.shape[1] + feature]
        for position in range(offsets[text], offsets[text + 1]):
            for block in range(0, taps.shape[1], SIMD_WIDTH):
                step = multiply(filled(moved, scale), load(moved, position, block))
                store(moved, position, block, add(load(embedded, stream[position], block), step))


@compiled
def _sort_by_row(size: int, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort: row r has the entries `order[starts[r]:starts[r + 1]]`."""
    counts = np.zeros(size + 2, np.uint32)
    for row in rows:
        counts[row + np.uint32(2)] += 1
    starts = counts.cumsum()
    order = np.empty(len(rows), np.uint32)
    for entry, row in enumerate(rows):
        order[starts[row + np.uint32(1)]] = entry
        starts[row + np.uint32(1)] += 1
    return starts, order


@compiled
def _sum_rows(
    first: int, end: int, rows: np.ndarray, weights: np.ndarray, dense: np.ndarray, block: int
) -> Any:
    """A weighted sum of rows, within one SIMD vector of columns."""
    total = filled(dense, 0)
    for entry in range(first, end):
        total = add(total, multiply(filled(dense, weights[entry]), load(dense, rows[entry], block)))
    return total


@compiled
def _dot(left: np.ndarray, left_row: int, right: np.ndarray, right_row: int) -> np.float32:
    total = filled(left, 0)
    for block in range(0, left.shape[1], SIMD_WIDTH):
        total = add(total, multiply(load(left, left_row, block), load(right, right_row, block)))
    return horizontal_sum(total)
