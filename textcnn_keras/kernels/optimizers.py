"""Keras's update rules, applied only to the rows that a batch touched.

Row i of `gradient` belongs to row `rows[i]` of `weights`. It may have spare columns.
"""

import numpy as np

from textcnn_keras.config import ADADELTA
from textcnn_keras.kernels.jit import compiled

BETA_1, BETA_2, ADAM_EPSILON = np.array([0.9, 0.999, 1e-7], np.float32)
RHO, ADADELTA_EPSILON = np.array([ADADELTA["rho"], ADADELTA["epsilon"]], np.float32)

_ONE = np.float32(1)
# Keeps a slot that only decays from sinking into denormal numbers, which are very slow.
_FLOOR = np.float32(1e-30)


@compiled
def adam(
    weights: np.ndarray,
    means: np.ndarray,
    squares: np.ndarray,
    rows: np.ndarray,
    gradient: np.ndarray,
    rate: float,
    step: int,
) -> None:
    size = np.float32(rate * np.sqrt(1 - BETA_2 ** float(step)) / (1 - BETA_1 ** float(step)))
    for index, row in enumerate(rows):
        values, grad, mean, square = weights[row], gradient[index], means[row], squares[row]
        for k in range(len(values)):
            mean[k] = BETA_1 * mean[k] + (_ONE - BETA_1) * grad[k] + _FLOOR
            square[k] = BETA_2 * square[k] + (_ONE - BETA_2) * grad[k] * grad[k] + _FLOOR
            values[k] -= size * mean[k] / (np.sqrt(square[k]) + ADAM_EPSILON)


@compiled
def adadelta(
    weights: np.ndarray,
    squares: np.ndarray,
    changes: np.ndarray,
    rows: np.ndarray,
    gradient: np.ndarray,
    rate: float,
    step: int,
) -> None:
    for index, row in enumerate(rows):
        values, grad, square, moved = weights[row], gradient[index], squares[row], changes[row]
        for k in range(len(values)):
            square[k] = RHO * square[k] + (_ONE - RHO) * grad[k] * grad[k] + _FLOOR
            ratio = (moved[k] + ADADELTA_EPSILON) / (square[k] + ADADELTA_EPSILON)
            change = np.sqrt(ratio) * grad[k]
            moved[k] = RHO * moved[k] + (_ONE - RHO) * change * change + _FLOOR
            values[k] -= np.float32(rate) * change


def sgd(
    weights: np.ndarray, rows: np.ndarray, gradient: np.ndarray, rate: float, step: int
) -> None:
    weights[rows] -= rate * gradient[:, : weights.shape[1]]
