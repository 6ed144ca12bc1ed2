"""The TextCNN as tutorials write it: padded to the longest text, and trained by dense Adam."""

import numpy as np
from common import presplit

from textcnn_keras.backend import keras

KIM_SIZES = {"filter_sizes": (3, 4, 5), "num_filters": 100, "embedding_dim": 300, "batch_size": 50}


def textbook_cnn(texts: list[str], labels: list[str], max_tokens: int):
    """The compiled model, with the ids and the targets to give it."""
    numbers: dict[str, int] = {}
    words = [text.split()[:max_tokens] for text in presplit(texts)]
    ids = [[numbers.setdefault(word, len(numbers) + 1) for word in text] for text in words]
    padded = keras.utils.pad_sequences(ids, padding="post")
    classes, targets = np.unique(labels, return_inverse=True)

    layers = keras.layers
    inputs = keras.Input(padded.shape[1:], dtype="int32")
    channels = [
        layers.Embedding(len(numbers) + 1, KIM_SIZES["embedding_dim"], trainable=trainable)(inputs)
        for trainable in (False, True)
    ]
    embedded = layers.Add()(channels)
    pooled = [
        layers.GlobalMaxPooling1D()(
            layers.Conv1D(KIM_SIZES["num_filters"], width, activation="relu")(embedded)
        )
        for width in KIM_SIZES["filter_sizes"]
    ]
    features = layers.Dropout(0.5)(layers.Concatenate()(pooled))
    model = keras.Model(inputs, layers.Dense(len(classes), activation="softmax")(features))
    model.compile("adam", "sparse_categorical_crossentropy")
    return model, padded, targets
