"""Prediction on the Keras graph, for the models that do not fold."""

import numpy as np

from textcnn_keras.backend import tf
from textcnn_keras.errors import InputError
from textcnn_keras.inference.predictor import Predictor
from textcnn_keras.limits import MAX_GRAPH_TOKENS
from textcnn_keras.models import build_graph
from textcnn_keras.text.tokenizer import Tokens, like_lengths
from textcnn_keras.trained import Trained

BATCH_TOKENS = 16_384


class GraphPredictor(Predictor):
    def __init__(self, trained: Trained) -> None:
        super().__init__(trained)
        graph = build_graph(self.trained)
        self._call = tf.function(graph, input_signature=[tf.TensorSpec((None, None), tf.int32)])

    def score_tokens(self, tokens: Tokens) -> np.ndarray:
        lengths = np.diff(tokens.offsets)
        if lengths.max(initial=0) > MAX_GRAPH_TOKENS:
            raise InputError(
                f"A text has {lengths.max():,} tokens, and this kind of model reads at most "
                f"{MAX_GRAPH_TOKENS:,}. Split it into shorter texts."
            )
        probabilities = np.empty((len(lengths), len(self.classes_)), np.float32)
        for rows in like_lengths(lengths, BATCH_TOKENS):
            probabilities[rows] = self._call(tokens.take(rows).padded())
        return probabilities
