"""A LiteRT model from token ids to probabilities, in builtin ops."""

from pathlib import Path

from textcnn_keras.backend import keras, quiet_converter, tf
from textcnn_keras.export.token_graph import traced, write_companions
from textcnn_keras.models import build_graph
from textcnn_keras.trained import Trained


def write(trained: Trained, folder: Path, graph: keras.Model | None = None) -> None:
    graph = graph or build_graph(trained)
    module = tf.Module()
    module.weights = [variable.value for variable in graph.variables]
    with quiet_converter():
        function = traced(graph).get_concrete_function()
        model = tf.lite.TFLiteConverter.from_concrete_functions([function], module).convert()
    (folder / "model.tflite").write_bytes(model)
    write_companions(trained, folder)
