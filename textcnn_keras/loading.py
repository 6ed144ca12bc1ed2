"""Opens a model folder for prediction."""

from os import PathLike, fspath
from pathlib import Path
from typing import Any

from textcnn_keras.errors import needs_full_install
from textcnn_keras.inference.lookup import LookupPredictor
from textcnn_keras.inference.predictor import Predictor
from textcnn_keras.store import read_model
from textcnn_keras.trained import Trained


def load(folder: str | Path) -> Predictor:
    """Load a saved model for prediction. A CNN with the default layers needs no TensorFlow.

    Args:
        folder: a model folder from `save`, `textcnn train` or an export in the format "textcnn".
            Folders from earlier releases load too.

    Returns:
        A `Predictor`.

    Raises:
        InputError: if the folder holds no model, a damaged one, or one of a newer format.

    >>> load(folder).predict(["won the match"]).tolist()
    ['sport']
    """
    return predictor_for(read_model(folder, summed=True))


def as_predictor(model: Any) -> Predictor:
    """From a fitted `TextClassifier`, a model from `load`, or its folder."""
    if isinstance(model, str | PathLike):
        return load(fspath(model))
    return model if isinstance(model, Predictor) else model.predictor_


def predictor_for(trained: Trained) -> Predictor:
    if trained.settings.lookup_applies:
        return LookupPredictor(trained)
    with needs_full_install():
        from textcnn_keras.inference.graph import GraphPredictor

    return GraphPredictor(trained)
