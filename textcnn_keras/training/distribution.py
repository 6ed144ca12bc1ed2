"""Which devices and machines take part in training."""

import os
from functools import cache
from typing import Any

from textcnn_keras.backend import tf


@cache  # a process can join its cluster only once, and before TensorFlow runs any op
def strategy() -> Any:
    if os.environ.get("TF_CONFIG"):
        return tf.distribute.MultiWorkerMirroredStrategy()
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


def is_chief() -> bool:
    return bool(strategy().extended.should_checkpoint)


def from_chief(value: Any) -> Any:
    """The chief's array, on every worker. All must call this, with arrays of one shape."""
    if strategy().num_replicas_in_sync == 1:
        return value
    # Sent as an argument, since a constant would be frozen into the traced graph.
    return tf.function(_from_first_replica)(tf.constant(value)).numpy()


def _from_first_replica(value: tf.Tensor) -> tf.Tensor:
    def contribute() -> tf.Tensor:
        first = tf.distribute.get_replica_context().replica_id_in_sync_group == 0
        return tf.where(first, value, tf.zeros_like(value))

    return strategy().reduce("SUM", strategy().run(contribute), axis=None)
