"""The look-up predictor's pass in core TensorFlow ops. kernels/conv_pool.py explains it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from itertools import islice

import numpy as np

from textcnn_keras.backend import keras, tf
from textcnn_keras.config import padding_widths
from textcnn_keras.export.graph_ops import ComputedAtLoad, ranges, take
from textcnn_keras.text.tokenizer import PAD_ID
from textcnn_keras.trained import Trained


class FoldedPass(tf.Module):
    """From unpadded token ids to probabilities. The graph's weights are read inside `scope()`."""

    def __init__(
        self, trained: Trained, graph: keras.Model, scope: Callable[[], AbstractContextManager]
    ) -> None:
        super().__init__()
        settings, tokens = trained.settings, len(trained.tokenizer)
        self._widths = widths = np.array(settings.filter_sizes)
        before, after = np.array([padding_widths(w, settings.padding) for w in widths]).T
        # For each tap: how far its token lies from its window's number, and how far the last
        # window's number lies from the text's length.
        shifts = np.concatenate(list(map(np.arange, widths))) - before.repeat(widths)
        self._shifts = shifts.astype(np.int32)[:, None]
        self._last_shifts = (before + after - widths).repeat(widths).astype(np.int32)[:, None]

        convolutions = [graph.get_layer(f"conv_{branch}") for branch in range(len(widths))]
        embed = keras.Model(graph.input, graph.get_layer("embedded").output)
        head = keras.Model([graph.input, graph.get_layer("features").output], graph.output)
        self._biases = np.concatenate([layer.bias.numpy() for layer in convolutions])

        def classify(ids: tf.Tensor, features: tf.Tensor) -> tf.Tensor:
            with scope():
                return head([ids, features])

        def table() -> tf.Tensor:
            with scope():
                [vectors] = tf.unstack(embed(tf.range(tokens)[None]), 1)
                taps = tf.concat([layer.kernel.value for layer in convolutions], 0)
            side_by_side = tf.reshape(tf.transpose(taps, [1, 0, 2]), [settings.embedding_dim, -1])
            return tf.reshape(vectors @ side_by_side, [-1, settings.num_filters])

        self._classify = classify
        self._table = ComputedAtLoad(
            table, tf.float32, [tokens * len(shifts), settings.num_filters]
        )

    def __call__(self, ids: tf.Tensor, offsets: tf.Tensor) -> tf.Tensor:
        starts, lengths = offsets[:-1], offsets[1:] - offsets[:-1]
        last_windows = tf.maximum(lengths + self._last_shifts, 0)  # [taps, texts]
        windows, texts = ranges(0, tf.reduce_max(last_windows, 0) + 1)
        # A branch with fewer windows than another repeats its last, which leaves its maximum as is.
        places = tf.minimum(windows, tf.gather(last_windows, texts, axis=1)) + self._shifts
        inside = (places >= 0) & (places < take(lengths, texts))  # [taps, windows]
        padded = tf.pad(ids, [[1, 0]], constant_values=PAD_ID)
        tokens = take(padded, tf.where(inside, places + take(starts + 1, texts), 0))

        table, taps = self._table.read(), len(self._shifts)
        rows = iter(tf.unstack(tokens * taps + np.arange(taps, dtype=np.int32)[:, None], taps))
        peaks = [
            tf.math.segment_max(tf.add_n([take(table, tap) for tap in islice(rows, width)]), texts)
            for width in self._widths
        ]
        # The head reads the ids only to see whether any is known.
        largest_ids = tf.math.segment_max(tf.reduce_max(tokens, 0), texts)[:, None]
        return self._classify(largest_ids, tf.nn.relu(tf.concat(peaks, 1) + self._biases))
