"""Kim's TextCNN in Keras: a text classifier that trains on a laptop."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from textcnn_keras.classifier import TextClassifier
    from textcnn_keras.data.datasets import load_dataset
    from textcnn_keras.errors import InputError
    from textcnn_keras.loading import load

__all__ = ["InputError", "TextClassifier", "load", "load_dataset"]

# Imported on first use, so that predicting never waits for the training stack.
_MODULES = {
    "InputError": "errors",
    "TextClassifier": "classifier",
    "load": "loading",
    "load_dataset": "data.datasets",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
