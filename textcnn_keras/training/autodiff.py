"""The general route: TensorFlow differentiates the Keras graph, on one device or many.

Each replica takes a slice of the batch, and the gradients are summed over all of them. Every
worker then makes the same update, so no variable needs to be distributed.
"""

from typing import Any

import numpy as np

from textcnn_keras.backend import keras, tf
from textcnn_keras.config import Settings
from textcnn_keras.training.corpus import Batch
from textcnn_keras.training.gradients import Gradients, step_lengths


class AutodiffRoute:
    """`push` sizes the adversarial step, and 0 leaves it out."""

    def __init__(self, graph: keras.Model, settings: Settings, push: float, strategy: Any) -> None:
        self._body = keras.Model([graph.input, graph.get_layer("embedded").output], graph.output)
        self._variables = self._body.trainable_variables
        self._multi_label = graph.get_layer("head").activation is keras.activations.sigmoid
        self._squared_error = settings.loss == "squared-error"
        self._push, self._strategy = push, strategy
        matrix, vector = tf.TensorSpec((None, None)), tf.TensorSpec((None,))
        ids, seed = tf.TensorSpec((None, None), tf.int32), tf.TensorSpec((2,), tf.int32)
        weights = [tf.TensorSpec(weight.shape) for weight in self.read()]
        vectors = tf.TensorSpec((None, settings.embedding_dim))
        self._step = tf.function(
            self._on_all_replicas,
            input_signature=[weights, vectors, ids, matrix, vector, vector, seed],
        )
        embedded = tf.TensorSpec((None, None, settings.embedding_dim))
        self._predict = tf.function(self._forward, input_signature=[weights, ids, embedded])

    def read(self) -> list[np.ndarray]:
        return [variable.numpy().reshape(-1, variable.shape[-1]) for variable in self._variables]

    def write(self, weights: list[np.ndarray]) -> None:
        for variable, weight in zip(self._variables, weights, strict=True):
            variable.assign(weight.reshape(variable.shape))

    def gradients(
        self, weights: list[np.ndarray], vectors: np.ndarray, batch: Batch, rng: np.random.Generator
    ) -> Gradients:
        texts = len(batch.weights)
        # Rows of no weight even out the slices, so that no replica is left with none.
        spare = (0, -texts % self._strategy.num_replicas_in_sync)
        loss, probabilities, d_vectors, *d_weights = self._step(
            weights,
            vectors,
            np.pad(batch.tokens.padded(), (spare, (0, 0))),
            np.pad(batch.targets, (spare, (0, 0))),
            np.pad(batch.weights / texts, spare),
            np.pad(step_lengths(self._push, batch), spare),
            rng.integers(2**30, size=2, dtype=np.int32),
        )
        d_weights = [gradient.numpy() for gradient in d_weights]
        return Gradients(float(loss), probabilities.numpy()[:texts], d_vectors.numpy(), d_weights)

    def probabilities(self, weights: list[np.ndarray], vectors: np.ndarray, batch: Batch) -> Any:
        ids = batch.tokens.padded()
        return self._predict(weights, ids, vectors[ids] * (ids != 0)[..., None]).numpy()

    def _on_all_replicas(self, *arguments: Any) -> list[tf.Tensor]:
        parts = self._strategy.run(self._on_replica, arguments)
        return [self._strategy.reduce("SUM", part, axis=None) for part in parts]

    def _on_replica(
        self,
        weights: Any,
        vectors: Any,
        all_ids: Any,
        targets: Any,
        shares: Any,
        steps: Any,
        seed: Any,
    ) -> list[tf.Tensor]:
        replica = tf.distribute.get_replica_context()
        own = tf.range(replica.replica_id_in_sync_group, len(all_ids), replica.num_replicas_in_sync)
        ids, targets, shares, steps = (tf.gather(x, own) for x in (all_ids, targets, shares, steps))
        present = tf.cast(ids != 0, tf.float32)[..., None]

        def differentiate(embedded: tf.Tensor) -> tuple[Any, ...]:
            with tf.GradientTape() as tape:
                tape.watch([embedded, weights])
                probabilities = self._forward(weights, ids, embedded, seed + own[0])
                loss = tf.reduce_sum(self._losses(targets, probabilities) * shares)
            slopes, d_weights = tape.gradient(loss, [embedded, weights])
            return loss, probabilities, slopes * present, d_weights

        embedded = tf.gather(vectors, ids) * present
        loss, probabilities, slopes, d_weights = differentiate(embedded)
        if self._push:
            uphill = tf.math.l2_normalize(slopes, axis=[1, 2], epsilon=1e-30)
            *_, more_slopes, more_weights = differentiate(embedded + steps[:, None, None] * uphill)
            slopes += more_slopes
            d_weights = [a + b for a, b in zip(d_weights, more_weights, strict=True)]
        return [
            loss,
            tf.math.unsorted_segment_sum(probabilities, own, len(all_ids)),
            tf.math.unsorted_segment_sum(slopes, ids, len(vectors)),
            *d_weights,
        ]

    def _forward(self, weights: Any, ids: Any, embedded: Any, seed: Any = None) -> tf.Tensor:
        """Without a seed there is no dropout."""
        shaped = [tf.reshape(w, v.shape) for w, v in zip(weights, self._variables, strict=True)]
        # The graph's only other state is the seeds of its dropout.
        seeds = [v.value if seed is None else seed for v in self._body.non_trainable_variables]
        return self._body.stateless_call(shaped, seeds, [ids, embedded], training=seed is not None)[
            0
        ]

    def _losses(self, targets: tf.Tensor, probabilities: tf.Tensor) -> tf.Tensor:
        if self._squared_error:
            return tf.reduce_sum(tf.square(targets - probabilities), axis=1)
        if self._multi_label:
            return tf.reduce_sum(keras.ops.binary_crossentropy(targets, probabilities), axis=1)
        return keras.ops.categorical_crossentropy(targets, probabilities)
