"""Imports Keras and TensorFlow without their start-up noise. Import them from here."""

import logging
from collections.abc import Iterable
from typing import Any

from textcnn_keras.quiet import quiet_converter, silenced


def to_litert(traced: Any, variables: Iterable[Any], *, quantized: bool = False) -> bytes:
    """A LiteRT model of a `tf.function` with a signature, and of the Keras variables it reads."""
    module = tf.Module()
    module.weights = [variable.value for variable in variables]
    with quiet_converter():
        functions = [traced.get_concrete_function()]
        converter = tf.lite.TFLiteConverter.from_concrete_functions(functions, module)
        if quantized:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        return converter.convert()


with silenced():
    import keras
    import tensorflow as tf

    tf.config.list_physical_devices()  # the search for a GPU complains when there is none
tf.get_logger().setLevel(logging.ERROR)
logging.getLogger("absl").setLevel(logging.ERROR)

__all__ = ["keras", "tf", "to_litert"]
