"""The trained CNN as one look-up table and a small head. It needs no TensorFlow."""

from typing import Any

import numpy as np

from textcnn_keras.confidence import spread_none
from textcnn_keras.data.labels import codes_in
from textcnn_keras.errors import InputError
from textcnn_keras.inference.explanation import Explanation, merge_windows
from textcnn_keras.inference.predictor import Predictor
from textcnn_keras.kernels.layout import SIMD_WIDTH, branch_layout, empty_table
from textcnn_keras.kernels.native import kernel
from textcnn_keras.text.tokenizer import UNKNOWN_ID, Tokens
from textcnn_keras.trained import Trained

# Rounding noise in a logit (one standard deviation) that keeps probabilities well within 1e-3.
MAX_LOGIT_NOISE = 4e-4
ROWS_AT_ONCE, COLUMNS_AT_ONCE = 512, 32  # bound the memory that loading takes


class LookupPredictor(Predictor):
    def __init__(self, trained: Trained) -> None:
        super().__init__(trained)
        weights, settings = self.trained.weights, trained.settings
        self._layout, self._filters = branch_layout(settings), settings.num_filters
        kernels, biases = zip(
            *(weights[f"conv_{b}"] for b in range(len(self._layout))), strict=True
        )
        self._biases = np.concatenate(biases)

        head, self._head_bias = weights["head"]
        self._head = np.ascontiguousarray(head.T / np.float32(trained.temperature))
        if not self.multi_label:
            # Softmax ignores what all classes share, and an explanation should leave it out too.
            self._head = self._head - self._head.mean(axis=0)

        [embedding] = weights["frozen"]
        self._table, self._scales = lookup_table(embedding, kernels, np.int16)
        window_noise = self._scales * np.sqrt(self._layout[:, 0].repeat(self._filters) / 12)
        if np.linalg.norm(self._head * window_noise, axis=1).max() > MAX_LOGIT_NOISE:
            del self._table
            self._table, self._scales = lookup_table(embedding, kernels, np.int32)
        convolution = self._table, self._layout, self._scales, self._biases
        blank = np.array(trained.with_none_as_class().shape.blank, np.float32)
        self._model = *convolution, self._head, self._head_bias, blank, np.array([self.multi_label])
        self._score_texts = kernel("kernels.predict.score_texts")

    def score_tokens(self, tokens: Tokens) -> np.ndarray:
        _, scores = self._run(tokens, 1, len(tokens.offsets) - 1)
        return spread_none(scores) if self.trained.none_output else scores

    def embed_tokens(self, tokens: Tokens) -> np.ndarray:
        features, _ = self._run(tokens, len(tokens.offsets) - 1, 0)
        return features

    def _run(self, tokens: Tokens, embedded: int, scored: int) -> tuple[np.ndarray, np.ndarray]:
        outputs, size = self._head.shape
        peaks = np.empty((1, size + SIMD_WIDTH), self._table.dtype)
        features = np.empty((embedded, size), np.float32)
        scores = np.empty((scored, outputs), np.float32)
        ids, offsets = map(np.ascontiguousarray, tokens, (np.int32, np.int64), strict=True)
        self._score_texts((ids, offsets, peaks, features, scores, *self._model))
        return features, scores

    def explain(self, text: str, label: Any = None) -> Explanation:
        from textcnn_keras.kernels.conv_pool import pool_batch  # which imports Numba

        tokens, token_spans = self.tokenizer.encode_with_spans(text)
        probabilities = self.score_tokens(tokens)[0]
        chosen = probabilities.argmax() if label is None else self._class_index(label)
        [peaks], [starts] = pool_batch(self._table, *tokens, self._layout, self._filters)
        amounts = np.maximum(peaks * self._scales + self._biases, 0) * self._head[chosen]
        ends = starts + self._layout[:, 0].repeat(self._filters)
        spans = merge_windows(text, token_spans, starts, ends, amounts)
        logit = float(amounts.sum(dtype=np.float64) + self._head_bias[chosen])
        if self.trained.shape.blank and tokens.ids.max(initial=0) <= UNKNOWN_ID:
            spans, logit = [], float(np.log(max(probabilities[chosen], 1e-30)))
        # With no tokens to point at, the constant answer counts as bias.
        bias = float(self._head_bias[chosen]) if spans else logit
        name = self.classes_[chosen].item()
        return Explanation(text, name, float(probabilities[chosen]), logit, bias, spans)

    def _class_index(self, label: Any) -> int:
        [code] = codes_in(self.classes_, [label])
        if code < 0:
            names = ", ".join(map(str, self.classes_))
            raise InputError(f"The model has no label {label!r}. It has: {names}.")
        return code


def lookup_table(embedding: np.ndarray, kernels: Any, dtype: type) -> tuple[np.ndarray, np.ndarray]:
    """The table in whole numbers, and the value of one step of them for each filter."""
    filters = kernels[0].shape[2]
    table = empty_table(len(embedding), sum(map(len, kernels)) * filters, dtype)
    scales, column = [], 0
    for weights in kernels:  # [width, dim, filters]
        branch = table[:, column : (column := column + len(weights) * filters)]
        branch = branch.reshape(len(table), len(weights), filters)
        at_once = max(COLUMNS_AT_ONCE // len(weights), 1)
        for part in (np.s_[..., first : first + at_once] for first in range(0, filters, at_once)):
            scales.append(_fill(branch[part], embedding, weights[part]))
    return table, np.concatenate(scales)


def _fill(table: np.ndarray, embedding: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Round the products [tokens, taps, filters] so finely that no window's sum can overflow."""
    taps = np.concatenate(weights, axis=1)
    values = np.empty((len(table), taps.shape[1]), np.float32)
    extremes = np.zeros(taps.shape[1], np.float32)
    for start in range(0, len(table), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        np.matmul(embedding[rows], taps, out=values[rows])
        extremes = np.maximum(extremes, np.abs(values[rows]).max(axis=0))
    largest_sums = extremes.reshape(len(weights), -1).sum(axis=0)
    scales = (largest_sums + 1e-20) / (0.99 * np.iinfo(table.dtype).max)
    values /= np.tile(scales, len(weights))
    table[:] = np.rint(values, out=values).reshape(table.shape)
    return scales
