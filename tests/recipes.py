"""Runs the Python examples of docs/deployment.md, so that the page cannot go stale."""

import re
import runpy
from pathlib import Path

import pytest

from textcnn_keras import load

PAGE = (Path(__file__).parents[1] / "docs" / "deployment.md").read_text("utf-8")
RUNTIMES = {"onnx": "onnxruntime", "litert": "ai_edge_litert"}


def example(holding):
    """Without any line that names the folder, which the caller gives."""
    [code] = [c for c in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL) if holding in c]
    return re.sub(r"(?m)^folder = .*", "", code)


def run_example(holding, **names):
    exec(example(holding), names)
    return names


def load_encoder(folder):
    return runpy.run_path(str(Path(folder, "tokenizer.py")))["load_encoder"]()


def needs_runtime(format):
    return pytest.importorskip(RUNTIMES.get(format, "tensorflow"))


def exported_probabilities(folder, format, texts):
    if format == "textcnn":
        return load(folder).predict_proba(texts)
    if format == "savedmodel":
        from textcnn_keras.backend import tf

        return tf.saved_model.load(str(folder))(tf.constant(texts))["probabilities"].numpy()
    return run_example(RUNTIMES[format], folder=folder, texts=texts)["probabilities"]
