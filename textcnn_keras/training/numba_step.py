"""The Numba engine: the Keras engine's step, worked out by compiled kernels on a CPU.

Only the batch's distinct tokens are multiplied by the filters, and padding costs nothing. Max
pooling passes a gradient to one window for each text and filter, so the backward pass is sparse.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from textcnn_keras.backend import keras, tf
from textcnn_keras.config import Settings
from textcnn_keras.kernels import optimizers
from textcnn_keras.kernels.backward import loss_and_gradients
from textcnn_keras.kernels.conv_pool import convolve_and_pool
from textcnn_keras.kernels.layout import branch_layout
from textcnn_keras.training.host_weights import HostWeights
from textcnn_keras.training.keras_step import KerasTrainer, text_epsilons


class NumbaTrainer(KerasTrainer):
    """For a CNN with ReLU, max pooling, stride 1, one block and the cross-entropy loss."""

    def compile(self, *arguments: Any, settings: Settings, **options: Any) -> None:
        super().compile(*arguments, settings=settings, run_eagerly=True, **options)
        self._layout, self._host = branch_layout(settings), HostWeights(self, self.optimizer)
        self._score = numba_scorer(self, settings)

    def train_step(self, data: Any) -> dict[str, Any]:
        """One update for every `batch_size` rows.

        Copying the weights out of TensorFlow and back takes as long as an update. So `fit` may
        send many batches as one, to the same end as Keras's `steps_per_execution`.
        """
        ids, targets, weights = keras.utils.unpack_x_y_sample_weight(data)
        ids, targets = np.asarray(ids, np.int32), np.asarray(targets, np.float32)
        weights = np.asarray([1] * len(ids) if weights is None else weights, np.float32)
        host, named = self._host, self.settings.named_optimizer
        size = self.settings.batch_size if named else len(ids)
        total, probabilities = 0.0, np.empty_like(targets)

        host.read(np.flatnonzero(np.bincount(ids.ravel())))
        step, rate = self.steps_done(), float(self.optimizer.learning_rate)
        for rows in (slice(start, start + size) for start in range(0, len(ids), size)):
            tokens, stream, offsets = _unpadded(ids[rows])
            loss, probabilities[rows], d_vectors, d_dense = loss_and_gradients(
                host.vectors(tokens),
                host.dense[0],
                stream,
                offsets,
                self._layout,
                targets[rows],
                weights[rows],
                self._dropout_mask(len(offsets) - 1, step),
                text_epsilons(self.epsilon, np.diff(offsets).astype(np.float32), np),
                self.loss == "binary_crossentropy",
            )
            total += loss * (len(offsets) - 1)
            if named:
                self._update(step, rate, tokens, d_vectors, d_dense)
                step += 1
            else:
                self.optimizer.apply(*host.as_keras_gradients(tokens, d_vectors, d_dense))
        if named:
            host.write()
            self.optimizer.iterations.assign(step)
        return self._logs(total / len(ids), targets, probabilities, weights)

    def test_step(self, data: Any) -> dict[str, Any]:
        ids, targets, weights = keras.utils.unpack_x_y_sample_weight(data)
        probabilities = self._score(ids)
        loss = self.compute_loss(ids, targets, probabilities, weights, training=False)
        return self._logs(loss, targets, probabilities, weights)

    def _dropout_mask(self, texts: int, step: int) -> np.ndarray:
        """The Keras engine's, from one raw op: each further one would cost a fiftieth of a step."""
        shape = np.array([texts, self._host.dense[0][1].size], np.int32)
        seed, rate = np.array([self.settings.seed, step], np.int32), self.settings.dropout
        draws = tf.raw_ops.StatelessRandomUniform(shape=shape, seed=seed).numpy()
        return (draws >= rate) / np.float32(1 - rate)

    def _update(
        self,
        step: int,
        rate: float,
        tokens: np.ndarray,
        d_vectors: np.ndarray,
        d_dense: list[np.ndarray],
    ) -> None:
        host, settings = self._host, self.settings
        update = getattr(optimizers, settings.optimizer)
        rate = self.optimizer.scaled_rate(rate, step)
        for gradient, *matrices in zip(d_dense, *host.dense, strict=True):
            update(*matrices, np.arange(len(gradient)), gradient, rate, step + 1)
        if host.tables:
            update(*host.tables, tokens, d_vectors, rate * settings.embedding_rate, step + 1)
        if settings.max_norm:
            head = host.dense[0][2]
            head /= np.maximum(np.linalg.norm(head, axis=0) / settings.max_norm, 1)


def numba_scorer(graph: keras.Model, settings: Settings) -> Callable[[Any], Any]:
    """A function from token ids to the probabilities that the graph's weights give just then."""
    host, layout = HostWeights(graph), branch_layout(settings)
    classify = keras.Model([graph.input, graph.get_layer("features").output], graph.output)

    def score(ids: Any) -> Any:
        tokens, stream, offsets = _unpadded(np.asarray(ids, np.int32))
        host.read(tokens)
        taps, biases, *_ = host.dense[0]
        maps, _ = convolve_and_pool(host.vectors(tokens), taps, biases, stream, offsets, layout)
        return classify([tf.convert_to_tensor(ids), tf.nn.relu(maps)])

    return score


def _unpadded(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct tokens, the texts end to end as indices of those, and where each text starts."""
    present = ids != 0
    tokens, stream = np.unique(ids[present], return_inverse=True)
    return tokens, stream.astype(np.uint32), np.append(0, present.sum(axis=1).cumsum())
