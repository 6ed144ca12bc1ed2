"""Embedding layers that hold codes, and unpack only the rows that they look up, so that no
converter can expand the table again."""

from dataclasses import replace
from typing import Any

import numpy as np

from textcnn_keras.backend import keras
from textcnn_keras.models import build_graph
from textcnn_keras.rounding import Quantized
from textcnn_keras.trained import Trained

MIDDLE = 7.5  # of the codes 0 to 15


class Int8Embedding(keras.layers.Layer):
    def __init__(self, codes: np.ndarray, steps: np.ndarray) -> None:
        super().__init__()
        self._codes, self._steps = (
            keras.Variable(array, dtype=array.dtype.name, trainable=False)
            for array in (codes, steps.astype(np.float32))
        )

    def call(self, ids: Any) -> Any:
        codes = keras.ops.cast(keras.ops.take(self._codes, ids, axis=0), "float32")
        return self.unpacked(codes) * keras.ops.take(self._steps, ids, axis=0)

    def unpacked(self, codes: Any) -> Any:
        return codes


class Int4Embedding(Int8Embedding):
    """Two codes to a byte. In the same bytes, that beats 8 bits in half the dimensions."""

    def __init__(self, table: np.ndarray) -> None:
        dim, steps = table.shape[1], np.abs(table).max(axis=1, keepdims=True) / MIDDLE + 1e-20
        high, low = np.hsplit(np.pad(np.rint(table / steps + MIDDLE), [(0, 0), (0, dim % 2)]), 2)
        super().__init__((16 * high + low - 128).astype(np.int8), steps)
        self._dim = dim

    def unpacked(self, codes: Any) -> Any:
        # Arithmetic in floats, since the runtimes lack each other's bitwise ops.
        high = keras.ops.floor((codes + 128) / 16)
        halves = [high, codes + 128 - 16 * high]
        return keras.ops.concatenate(halves, axis=-1)[:, :, : self._dim] - MIDDLE


def exact_graph(model: Trained) -> keras.Model:
    """The graph of a model with one channel, whose embedding takes 8 bits if that loses nothing."""
    quantized = Quantized.exactly(model.embedding())
    if not quantized:
        return build_graph(model)
    return graph_with(Int8Embedding(quantized.codes, quantized.steps), model)


def in_four_bits(model: Trained) -> tuple[Trained, keras.Layer]:
    """The model with the numbers that rounding leaves it, and the layer that holds them packed."""
    embedding = Int4Embedding(model.embedding())
    [table] = embedding(np.arange(len(model.tokenizer), dtype=np.int32)[None]).numpy()
    return replace(model, weights=model.weights | {"frozen": [table]}), embedding


def graph_with(embedding: keras.Layer, model: Trained) -> keras.Model:
    def clone(layer: keras.Layer) -> keras.Layer:
        return embedding if layer.name == "frozen" else type(layer).from_config(layer.get_config())

    graph = keras.models.clone_model(build_graph(replace(model, weights={})), clone_function=clone)
    for name in model.weights.keys() - {"frozen"}:
        graph.get_layer(name).set_weights(model.weights[name])
    return graph
