"""Opens a model folder for prediction."""

from dataclasses import replace
from pathlib import Path

from textcnn_keras.inference.folded import FoldedPredictor
from textcnn_keras.inference.predictor import Predictor
from textcnn_keras.store import read_model
from textcnn_keras.trained import Trained


def load(folder: str | Path) -> Predictor:
    """The model in `folder`. A CNN with the default layers needs no TensorFlow."""
    trained = read_model(folder)
    if trained.settings.channels == "multichannel":
        # Summed in place, since a third table would set the peak of the process's memory.
        trained.weights["frozen"][0] += trained.weights.pop("trainable")[0]
        trained = replace(trained, settings=replace(trained.settings, channels="static"))
    return predictor_for(trained)


def predictor_for(trained: Trained) -> Predictor:
    if trained.settings.foldable:
        return FoldedPredictor(trained)
    from textcnn_keras.models.predictor import GraphPredictor

    return GraphPredictor(trained)
