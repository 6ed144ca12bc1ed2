"""Matrices laid out for SIMD: aligned, and with room for whole vectors."""

from collections.abc import Sequence

import numpy as np

from textcnn_keras.config import Settings, padding_widths

SIMD_WIDTH = 64
CACHE_LINE = 64  # bytes


def branch_layout(settings: Settings) -> np.ndarray:
    """For each branch: its width, the zeros before and after the text, and its first column."""
    widths = settings.filter_sizes
    columns = np.cumsum([0, *widths[:-1]]) * settings.num_filters
    return np.column_stack([widths, [padding_widths(w, settings.padding) for w in widths], columns])


def empty_table(rows: int, columns: int, dtype: type) -> np.ndarray:
    """A matrix that starts on a cache line, with room for its last SIMD load to read on."""
    memory: np.ndarray = np.empty(rows * columns + 2 * SIMD_WIDTH, dtype)
    memory[rows * columns :] = 0
    start = -np.int64(memory.ctypes.data) % CACHE_LINE // memory.itemsize
    return memory[start : start + rows * columns].reshape(rows, columns)


def padded(matrix: np.ndarray, spare_rows: int = 0) -> np.ndarray:
    """A copy whose rows are filled up with zeros to whole SIMD vectors."""
    rows, columns = matrix.shape
    copy = empty_table(rows + spare_rows, columns + -columns % SIMD_WIDTH, np.float32)
    copy[:rows, :columns], copy[:rows, columns:] = matrix, 0
    return copy


def stack_taps(kernels: Sequence[np.ndarray]) -> np.ndarray:
    """Conv1D kernels [width, dim, filters] as padded rows, one for each tap of each filter."""
    return padded(np.concatenate([tap.T for kernel in kernels for tap in kernel]))


def unstack_taps(taps: np.ndarray, shapes: Sequence[tuple[int, ...]]) -> list[np.ndarray]:
    _, dim, filters = shapes[0]
    slices = taps[:, :dim].reshape(-1, filters, dim).transpose(0, 2, 1)
    return np.split(slices, np.cumsum([shape[0] for shape in shapes[:-1]], dtype=int))
