"""The input and the head, which the CNN and the RNN share.

Only stock layers and `keras.ops` are used, so a `.keras` file loads without this package.
"""

import zlib

import numpy as np
from keras import Input, KerasTensor, constraints, initializers, layers, ops

from textcnn_keras.confidence import spread_none
from textcnn_keras.config import CHANNELS, Settings, Shape
from textcnn_keras.text.tokenizer import UNKNOWN_ID


def token_ids() -> tuple[KerasTensor, KerasTensor]:
    """The input, with zeros after each text's end, and each text's length."""
    ids = Input((None,), dtype="int32", name="token_ids")
    return ids, ops.sum(ops.minimum(ids, 1), axis=1, keepdims=True)


def embed(ids: KerasTensor, settings: Settings, shape: Shape) -> KerasTensor:
    """Each filter reads every channel and adds the results, which equals reading their sum."""
    channels = [
        layers.Embedding(
            shape.vocabulary_size,
            settings.embedding_dim,
            embeddings_initializer="zeros",  # the vectors are assigned afterwards
            trainable=name == "trainable",
            name=name,
        )(ids)
        for name in CHANNELS[settings.channels]
    ]
    present = ops.cast(ops.expand_dims(ops.minimum(ids, 1), -1), "float32")
    summed = layers.Add()(channels) if len(channels) > 1 else channels[0]
    return layers.Multiply(name="embedded")([summed, present])


def classify(
    ids: KerasTensor, features: KerasTensor, settings: Settings, shape: Shape
) -> KerasTensor:
    features = layers.Dropout(settings.dropout, seed=settings.seed, name="dropout")(
        layers.Rescaling(1 / shape.temperature, name="calibration")(features)
    )
    probabilities = layers.Dense(
        shape.classes + shape.none_output,
        activation="sigmoid" if shape.multi_label else "softmax",
        kernel_initializer=glorot(settings, "head"),
        kernel_constraint=constraints.MaxNorm(settings.max_norm) if settings.max_norm else None,
        name="head",
    )(features)
    if shape.none_output:
        probabilities = spread_none(probabilities)
    if not shape.blank:
        return probabilities
    # Training has hardly seen a text with no known token, so the head's answer would be arbitrary.
    known = ops.max(ids, axis=1, keepdims=True) > UNKNOWN_ID
    return ops.where(known, probabilities, np.array([shape.blank], np.float32))


def glorot(settings: Settings, layer: str) -> initializers.Initializer:
    """Keras's default, with a seed of its own in place of one from the process-wide generator."""
    return initializers.GlorotUniform(seed=zlib.crc32(layer.encode(), settings.seed) >> 1)
