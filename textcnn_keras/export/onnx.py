"""An ONNX model from token ids to probabilities."""

from pathlib import Path

from textcnn_keras.backend import keras, quiet_converter
from textcnn_keras.errors import import_extra
from textcnn_keras.export.token_graph import TOKEN_IDS, traced, write_companions
from textcnn_keras.models import build_graph
from textcnn_keras.trained import Trained

OPSET = 15


def write(trained: Trained, folder: Path, graph: keras.Model | None = None) -> None:
    graph = graph or build_graph(trained)
    with quiet_converter():
        convert = import_extra("tf2onnx.convert", "onnx")
        model, _ = convert.from_function(traced(graph), [TOKEN_IDS], opset=OPSET)
    batch, tokens = model.graph.input[0].type.tensor_type.shape.dim
    batch.dim_param, tokens.dim_param = "batch", "tokens"
    model.graph.output[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    write_companions(trained, folder)
