"""Prediction on the Keras graph, for the models that have no look-up table."""

from typing import Any

import numpy as np

from textcnn_keras.backend import tf
from textcnn_keras.errors import InputError
from textcnn_keras.inference.predictor import Predictor
from textcnn_keras.limits import MAX_GRAPH_TOKENS
from textcnn_keras.text.tokenizer import Tokens, length_buckets
from textcnn_keras.trained import Trained

BATCH_TOKENS = 16_384


class GraphPredictor(Predictor):
    def __init__(self, trained: Trained) -> None:
        super().__init__(trained)
        parts, signature = self.to_keras(), [tf.TensorSpec((None, None), tf.int32)]
        self._sizes = len(self.classes_), parts.features.output_shape[1]
        self._score = tf.function(parts.model, input_signature=signature)
        self._embed = tf.function(parts.features, input_signature=signature)

    def score_tokens(self, tokens: Tokens) -> np.ndarray:
        return self._run(self._score, tokens, self._sizes[0])

    def embed_tokens(self, tokens: Tokens) -> np.ndarray:
        return self._run(self._embed, tokens, self._sizes[1])

    def _run(self, graph: Any, tokens: Tokens, size: int) -> np.ndarray:
        lengths = np.diff(tokens.offsets)
        if lengths.max(initial=0) > MAX_GRAPH_TOKENS:
            raise InputError(
                f"A text has {lengths.max():,} tokens, and this kind of model reads at most "
                f"{MAX_GRAPH_TOKENS:,}. Split it into shorter texts."
            )
        outputs = np.empty((len(lengths), size), np.float32)
        for rows in length_buckets(lengths, BATCH_TOKENS):
            outputs[rows] = graph(tokens.take(rows).padded())
        return outputs
