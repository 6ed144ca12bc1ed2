"""Opens a model folder for prediction."""

from pathlib import Path

from textcnn_keras.inference.folded import FoldedPredictor
from textcnn_keras.inference.predictor import Predictor
from textcnn_keras.store import read_model
from textcnn_keras.trained import Trained


def load(folder: str | Path) -> Predictor:
    """The model in `folder`. A CNN with the default layers needs no TensorFlow."""
    # In place, since a third table would set the peak of the process's memory.
    return predictor_for(read_model(folder).with_one_channel(in_place=True))


def predictor_for(trained: Trained) -> Predictor:
    if trained.settings.foldable:
        return FoldedPredictor(trained)
    from textcnn_keras.models.predictor import GraphPredictor

    return GraphPredictor(trained)
