"""Convolution and max pooling as table look-ups.

Multiply each token's embedding by every tap of every filter once, and the token owns one row of
a table. A window's value is then the sum of one slice from each of its tokens' rows. Prediction
makes the table for the whole vocabulary, and a training step for the tokens of its batch.
"""

import numpy as np

from textcnn_keras.kernels.jit import compiled, subroutine
from textcnn_keras.kernels.layout import SIMD_WIDTH, empty_table
from textcnn_keras.kernels.simd import add, filled, load, prefetch, store, where_greater

LOOKAHEAD = 64  # tokens


def convolve_and_pool(
    vectors: np.ndarray,
    taps: np.ndarray,
    biases: np.ndarray,
    stream: np.ndarray,
    offsets: np.ndarray,
    layout: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each filter's largest value before the ReLU, and where its window starts."""
    table = empty_table(len(vectors), len(taps), np.float32)
    np.matmul(vectors, taps[:, : vectors.shape[1]].T, out=table)
    peaks, winners = pool_batch(table, stream, offsets, layout, biases.size // len(layout))
    return peaks + biases, winners


@subroutine
def pool_windows(
    table: np.ndarray,
    ids: np.ndarray,
    length: int,
    layout: np.ndarray,
    filters: int,
    peaks: np.ndarray,
    winners: np.ndarray | None,
    text: int,
) -> None:
    """Write each filter's largest window sum to `peaks[text]`, and its start to `winners[text]`.

    Both need SIMD_WIDTH spare columns. The next block overwrites what one spills past its branch.
    The text is `ids[:length]`. The ids after it show which rows to fetch from memory meanwhile.
    """
    for branch in range(len(layout)):
        width, before, after = layout[branch, 0], layout[branch, 1], layout[branch, 2]
        first_column, windows = layout[branch, 3], max(length + before + after - width + 1, 1)
        for block in range(0, filters, SIMD_WIDTH):
            peak = filled(table, 0)
            if winners is not None:
                winner = filled(winners, -before)
            for start in range(-before, windows - before):
                total, ahead = filled(table, 0), np.uint64(start + before + LOOKAHEAD)
                coming = ids[ahead] if ahead < np.uint64(len(ids)) else 0
                for tap in range(width):
                    column, place = first_column + block + tap * filters, np.uint64(start + tap)
                    if place < np.uint64(length):  # a negative place has wrapped round
                        total = add(total, load(table, ids[place], column))
                    if winners is None:  # a training step's table is in the cache already
                        prefetch(table, coming, column)
                if start == -before:
                    peak = total
                if winners is not None:
                    winner = where_greater(total, peak, filled(winners, start), winner)
                peak = where_greater(total, peak, total, peak)
            store(peaks, text, branch * filters + block, peak)
            if winners is not None:
                store(winners, text, branch * filters + block, winner)


@compiled
def pool_batch(
    table: np.ndarray, ids: np.ndarray, offsets: np.ndarray, layout: np.ndarray, filters: int
) -> tuple[np.ndarray, np.ndarray]:
    """The peaks and their windows' starts, both [texts, branches * filters]."""
    texts, features = len(offsets) - 1, len(layout) * filters
    peaks = np.empty((texts, features + SIMD_WIDTH), table.dtype)
    winners = np.empty((texts, features + SIMD_WIDTH), np.int32)
    for text in range(texts):
        start, end = offsets[text], offsets[text + 1]
        pool_windows(table, ids[start:], end - start, layout, filters, peaks, winners, text)
    return peaks[:, :features], winners[:, :features]
