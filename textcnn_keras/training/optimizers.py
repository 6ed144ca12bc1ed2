"""Keras optimizers for a model that is mostly an embedding table.

A batch uses a few hundred of the table's rows. The lazy optimizers update those rows alone, so a
step's cost ignores the vocabulary's size.
"""

from dataclasses import replace
from typing import Any

from textcnn_keras.backend import keras, tf
from textcnn_keras.config import ADADELTA, Settings


class LazyAdam(keras.optimizers.Adam):
    """Adam, in which a row's moments stand still while its token is absent."""

    def slots(self, variable: Any) -> list[keras.Variable]:
        index = self._get_variable_index(variable)
        return [self._momentums[index], self._velocities[index]]

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if not isinstance(gradient, tf.IndexedSlices):
            super().update_step(gradient, variable, learning_rate)
            return
        rows, values, step = (
            gradient.indices,
            gradient.values,
            tf.cast(self.iterations + 1, "float"),
        )
        means, squares = (slot.value for slot in self.slots(variable))
        mean = self.beta_1 * tf.gather(means, rows) + (1 - self.beta_1) * values
        square = self.beta_2 * tf.gather(squares, rows) + (1 - self.beta_2) * tf.square(values)
        size = learning_rate * tf.sqrt(1 - self.beta_2**step) / (1 - self.beta_1**step)
        means.scatter_update(tf.IndexedSlices(mean, rows))
        squares.scatter_update(tf.IndexedSlices(square, rows))
        variable.scatter_sub(tf.IndexedSlices(size * mean / (tf.sqrt(square) + self.epsilon), rows))


class LazyAdadelta(keras.optimizers.Adadelta):
    """Adadelta, in which a row's averages stand still while its token is absent."""

    def slots(self, variable: Any) -> list[keras.Variable]:
        index = self._get_variable_index(variable)
        return [self._accumulated_grads[index], self._accumulated_delta_vars[index]]

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if not isinstance(gradient, tf.IndexedSlices):
            super().update_step(gradient, variable, learning_rate)
            return
        squares, changes = (slot.value.handle for slot in self.slots(variable))
        state = {"var": variable.handle, "accum": squares, "accum_update": changes}
        rule = {"lr": learning_rate, "rho": self.rho, "epsilon": self.epsilon}
        tf.raw_ops.ResourceSparseApplyAdadelta(
            **state, **rule, grad=gradient.values, indices=gradient.indices
        )


NAMED = {
    "adam": (LazyAdam, {}),
    "adadelta": (LazyAdadelta, ADADELTA),
    "sgd": (keras.optimizers.SGD, {}),
}


def make_optimizer(settings: Settings, steps: int, rate_scale: float = 1.0) -> keras.Optimizer:
    """A new optimizer of the kind that `settings` gives, for a stage of so many steps.

    `decay` and `embedding_rate` scale its learning rate inside each update. That leaves
    `learning_rate` itself for schedules, and for callbacks such as ReduceLROnPlateau.
    """
    given, schedule = settings.optimizer, None
    if isinstance(given, str):
        kind, config = NAMED[given]
    else:  # a copy, so that the caller's stays unused
        given = keras.optimizers.get(given)
        kind, config = type(given), given.get_config()
        schedule = given._learning_rate if isinstance(config["learning_rate"], dict) else None
    decay = settings.decay and schedule is None

    def scaled_rate(self: Any, learning_rate: Any, step: Any) -> Any:
        return learning_rate * rate_scale * (1 - step / steps if decay else 1)

    def update_step(self: Any, gradient: Any, variable: Any, learning_rate: Any) -> None:
        rate = self.scaled_rate(learning_rate, tf.cast(self._iterations, tf.float32))
        if isinstance(gradient, tf.IndexedSlices):  # only the embedding's is sparse
            rate *= settings.embedding_rate
            gradient = _summed_by_row(gradient)
        kind.update_step(self, gradient, variable, rate)

    scaled = type(kind.__name__, (kind,), {"scaled_rate": scaled_rate, "update_step": update_step})
    return scaled(**config | {"learning_rate": schedule or settings.learning_rate})


def serializable(settings: Settings) -> Settings:
    """With a Keras optimizer's configuration in place of the object."""
    if isinstance(settings.optimizer, str | dict):
        return settings
    return replace(settings, optimizer=keras.optimizers.serialize(settings.optimizer))


def _summed_by_row(gradient: tf.IndexedSlices) -> tf.IndexedSlices:
    """Keras would square each use of a token apart, which inflates frequent tokens' steps."""
    rows, places = tf.unique(gradient.indices)
    values = tf.math.unsorted_segment_sum(gradient.values, places, tf.size(rows))
    return tf.IndexedSlices(values, rows, gradient.dense_shape)
