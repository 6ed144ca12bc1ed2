"""The Keras engine: stock `compile` and `fit`, with a `train_step` for adversarial training."""

from typing import Any

import numpy as np

from textcnn_keras.backend import keras, tf
from textcnn_keras.config import Settings
from textcnn_keras.training.distribution import is_multi_worker

SENTENCE_TOKENS = 15


class KerasTrainer(keras.Model):
    """A functional model over the graph's own layers. Callbacks see it as `self.model`."""

    def compile(self, *arguments: Any, settings: Settings, epsilon: float, **options: Any) -> None:
        """`epsilon` is the norm of a sentence's adversarial perturbation. 0 leaves it out."""
        super().compile(*arguments, **options)
        self.settings, self.epsilon = settings, epsilon
        embedded, features = (self.get_layer(name).output for name in ("embedded", "features"))
        # Not the two models themselves, which Keras would count among the layers and save.
        self._embed = keras.Model(self.input, embedded).__call__
        self._encode = keras.Model([self.input, embedded], features).__call__
        ids, targets = np.zeros((1, 1), np.int32), np.zeros((1, self.output_shape[1]), np.float32)
        self._symbolic_build(data_batch=(ids, targets, targets[:, 0]))

    def train_step(self, data: Any) -> dict[str, Any]:
        """The fast gradient method (FGM) of Miyato et al. (2017): train on each text, and on its
        embeddings moved along the gradient of the loss."""
        ids, targets, weights = keras.utils.unpack_x_y_sample_weight(data)
        replica = tf.distribute.get_replica_context()
        step = tf.cast(self.optimizer._iterations, tf.int32) * replica.num_replicas_in_sync
        seed = self.settings.seed, step + replica.replica_id_in_sync_group
        rate = self.settings.dropout
        # One mask for a text and its perturbed copy. Both engines draw it from the step's number.
        draws = tf.random.stateless_uniform(
            (tf.shape(ids)[0], self.get_layer("head").kernel.shape[0]), seed
        )
        mask, variables = tf.cast(draws >= rate, tf.float32) / (1 - rate), self.trainable_variables
        lengths = tf.math.count_nonzero(ids, axis=1, dtype=tf.int32)
        ids = ids[:, : tf.maximum(tf.reduce_max(lengths), 1)]

        def differentiate(perturbation: Any) -> tuple[Any, ...]:
            with tf.GradientTape() as tape:
                embedded = self._embed(ids) + perturbation
                tape.watch(embedded)
                probabilities = self.get_layer("head")(self._encode([ids, embedded]) * mask)
                loss = self.compute_loss(ids, targets, probabilities, weights)
            return loss, probabilities, *tape.gradient(loss, [embedded, variables])

        loss, probabilities, d_embedded, gradients = differentiate(0.0)
        if self.epsilon:
            d_tokens = tf.where(ids[..., None] > 0, d_embedded, 0.0)
            direction = tf.math.l2_normalize(d_tokens, axis=[1, 2], epsilon=1e-30)
            epsilons = text_epsilons(self.epsilon, tf.cast(lengths, tf.float32), tf)
            *_, adversarial = differentiate(epsilons[:, None, None] * direction)
            gradients = [_add(*pair) for pair in zip(gradients, adversarial, strict=True)]
        self.optimizer.apply(gradients, variables)
        return self._logs(loss, targets, probabilities, weights)

    def test_step(self, data: Any) -> dict[str, Any]:
        return _for_any_strategy(super().test_step(data))

    def steps_done(self) -> int:
        """Unlike `optimizer.iterations`, this also counts steps that only accumulate gradients."""
        return int(self.optimizer._iterations.numpy())

    @property
    def graph(self) -> keras.Model:
        """The same layers as a plain functional model, which loads without this package."""
        return keras.Model(self.input, self.output, name=self.name)

    def save(self, *arguments: Any, **options: Any) -> None:
        self.graph.save(*arguments, **options)

    def _logs(self, loss: Any, targets: Any, probabilities: Any, weights: Any) -> dict[str, Any]:
        replicas = self.distribute_strategy.num_replicas_in_sync  # `compute_loss` divides by it
        self.metrics[0].update_state(loss * replicas, sample_weight=tf.shape(targets)[0])
        return _for_any_strategy(self.compute_metrics(None, targets, probabilities, weights))

    def _maybe_symbolic_build(self, *arguments: Any, **options: Any) -> None:
        """Keras's fails with several workers, and `compile` has built everything."""


def text_epsilons(epsilon: float, lengths: Any, library: Any) -> Any:
    """`epsilon` for a sentence, and less for a phrase. `library` is NumPy or TensorFlow."""
    return epsilon * library.sqrt(library.minimum(lengths / SENTENCE_TOKENS, 1))


def _for_any_strategy(logs: dict[str, Any]) -> dict[str, Any]:
    """With several workers, `fit` averages the logs along an axis that scalars lack."""
    return {k: tf.reshape(v, [1]) for k, v in logs.items()} if is_multi_worker() else logs


def _add(first: Any, second: Any) -> Any:
    """The embedding's two gradients are sparse, and have the same rows."""
    if isinstance(first, tf.IndexedSlices):
        return tf.IndexedSlices(first.values + second.values, first.indices, first.dense_shape)
    return first + second
