"""What a training run leaves behind."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from textcnn_keras.data.examples import Examples
from textcnn_keras.trained import Trained


@dataclass(frozen=True)
class Outcome:
    trained: Trained
    history: dict[str, list[float]]  # loss, accuracy and, with dev rows, val_loss, val_accuracy
    best_epoch: int  # counted from 1
    train: Examples
    trained_on: Examples  # with the dev rows, after a refit
    dev: Examples  # may be empty
    dev_probabilities: np.ndarray  # calibrated, and from before any refit on those rows
    checkpoints: list[Path]  # to delete once the model is saved
    held: ExitStack = field(default_factory=ExitStack)  # guards them until then
