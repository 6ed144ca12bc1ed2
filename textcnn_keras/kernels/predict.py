"""Prediction from a look-up table of whole numbers, which holds every token's filter taps."""

import numpy as np

from textcnn_keras.kernels.conv_pool import LOOKAHEAD, pool_windows
from textcnn_keras.kernels.jit import subroutine
from textcnn_keras.kernels.layout import SIMD_WIDTH
from textcnn_keras.kernels.simd import prefetch


@subroutine
def score_texts(
    ids: np.ndarray,
    offsets: np.ndarray,
    peaks: np.ndarray,
    features: np.ndarray,
    scores: np.ndarray,
    table: np.ndarray,
    layout: np.ndarray,
    scales: np.ndarray,
    biases: np.ndarray,
    head: np.ndarray,
    head_bias: np.ndarray,
    blank: np.ndarray,
    multi_label: np.ndarray,
) -> int:
    """Fill `scores` with each text's probabilities or, if it is empty, `features` with its own.

    `peaks`, and in the first case `features`, are one row of working space.
    `blank`, unless it is empty, stands for the probabilities of a text with no id above 1.
    """
    for token in ids[:LOOKAHEAD]:  # pooling asks for the later rows itself
        for block in range(table.shape[1] // SIMD_WIDTH):
            prefetch(table, token, block * SIMD_WIDTH)
    filters = len(biases) // len(layout)
    for text in range(len(offsets) - 1):
        start, end = offsets[text], offsets[text + 1]
        pool_windows(table, ids[start:], end - start, layout, filters, peaks, None, 0)
        pooled = features[0 if len(scores) else text]
        for f in range(len(pooled)):
            pooled[f] = max(np.float32(peaks[0, f]) * scales[f] + biases[f], np.float32(0))
        if not len(scores):
            continue
        if len(blank) and _is_blank(ids[start:end]):
            for c in range(len(blank)):
                scores[text, c] = blank[c]
        else:
            _classify(pooled, head, head_bias, multi_label[0], scores[text])
    return 0


@subroutine
def _is_blank(ids: np.ndarray) -> bool:
    for token in ids:  # noqa: SIM110
        if token > 1:
            return False
    return True


@subroutine
def _classify(
    features: np.ndarray, head: np.ndarray, bias: np.ndarray, multi_label: bool, scores: np.ndarray
) -> None:
    top = total = np.float32(0)
    for c in range(len(scores)):
        logit = bias[c]
        for f in range(len(features)):
            logit += features[f] * head[c, f]
        scores[c], top = logit, max(top, logit) if c else logit
    for c in range(len(scores)):
        scores[c] = 1 / (1 + np.exp(-scores[c])) if multi_label else np.exp(scores[c] - top)
        total += scores[c]
    if not multi_label:
        for c in range(len(scores)):
            scores[c] /= total
