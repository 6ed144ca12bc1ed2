"""The input and the head, which the CNN and the RNN share.

Only stock layers and `keras.ops` are used, so a `.keras` file loads without this package.
"""

from keras import Input, KerasTensor, constraints, layers, ops

from textcnn_keras.config import CHANNELS, Settings, Shape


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


def classify(features: KerasTensor, settings: Settings, shape: Shape) -> KerasTensor:
    features = layers.Rescaling(1 / shape.temperature, name="calibration")(features)
    features = layers.Dropout(settings.dropout, name="dropout")(features)
    return layers.Dense(
        shape.classes,
        activation="sigmoid" if shape.multi_label else "softmax",
        kernel_constraint=constraints.MaxNorm(settings.max_norm) if settings.max_norm else None,
        name="head",
    )(features)
