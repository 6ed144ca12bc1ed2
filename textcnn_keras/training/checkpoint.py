"""Saves a stage after each epoch, so that the same command can go on from there.

Keras's BackupAndRestore would write every embedding row, forget the best epoch, and resume a run
on other data.
"""

import json
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from textcnn_keras.atomic import replacing
from textcnn_keras.backend import keras
from textcnn_keras.store import read_arrays, write_arrays
from textcnn_keras.training.callbacks import BestEpoch, restore, snapshot
from textcnn_keras.training.distribution import from_chief, is_chief
from textcnn_keras.workspace import CHECKPOINT_NAME


class Checkpoint(keras.callbacks.Callback):
    """The file is named by `identity` and the starting weights, so no other run resumes from it."""

    def __init__(self, folder: Path, identity: bytes, model: keras.Model, best: BestEpoch) -> None:
        super().__init__()
        self._best, self._variables = best, [*model.trainable_variables, *model.optimizer.variables]
        digest = blake2b(identity, digest_size=16)
        for array in snapshot(model.weights, best.tokens):
            digest.update(array.tobytes())
        self.path = folder / CHECKPOINT_NAME.format(digest.hexdigest())

    def resume(self) -> None:
        if state := from_chief(read_checkpoint(self.path) if is_chief() else {}):
            restore(self._variables, self._best.tokens, state["variables"])
            self._best.weights = state.get("best", [])
            self._best.logs = dict(json.loads(str(state["logs"][0])))

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if is_chief():
            state = {
                "variables": snapshot(self._variables, self._best.tokens),
                "best": self._best.weights,
                "logs": [np.array(json.dumps(list(self._best.logs.items())))],
            }
            write_checkpoint(self.path, state)


def read_checkpoint(path: Path) -> dict[str, list[np.ndarray]]:
    with suppress(FileNotFoundError, BadZipFile, EOFError):  # then start afresh
        return read_arrays(path)
    return {}


def write_checkpoint(path: Path, state: dict[str, list[np.ndarray]]) -> None:
    with replacing(path) as file:
        file.touch(0o600)
        write_arrays(file, state)
