"""A LiteRT model from token ids to probabilities, in builtin ops."""

from pathlib import Path

from textcnn_keras.backend import keras, to_litert
from textcnn_keras.export.token_graph import traced, write_companions
from textcnn_keras.models import build_graph
from textcnn_keras.trained import Trained


def write(trained: Trained, folder: Path, graph: keras.Model | None = None) -> None:
    graph = graph or build_graph(trained)
    (folder / "model.tflite").write_bytes(to_litert(traced(graph), graph.variables))
    write_companions(trained, folder)
