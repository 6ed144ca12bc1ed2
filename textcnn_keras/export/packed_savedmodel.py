"""The SavedModel around a graph whose embedding is packed."""

from pathlib import Path

from textcnn_keras.backend import keras, tf
from textcnn_keras.export.savedmodel import Served
from textcnn_keras.trained import Trained


def write(trained: Trained, folder: Path, graph: keras.Model) -> None:
    served = Served(trained)
    served._graph = lambda ids: graph(ids)
    served._weights = [variable.value for variable in graph.variables]
    served.token_ids = None  # saving it would store the character table a second time
    signatures = {"serving_default": served.__call__, "classes": served.classes}
    try:
        tf.saved_model.save(served, str(folder), signatures)
    except tf.errors.OpError as error:  # such as a full disk
        raise OSError(error.message) from error
