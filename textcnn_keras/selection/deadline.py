"""Ends a training run on time."""

import time
from typing import Any

from textcnn_keras.backend import keras


class Deadline(keras.callbacks.Callback):
    """Stops at the first step after `moment`, on the clock of `time.monotonic`."""

    def __init__(self, moment: float) -> None:
        super().__init__()
        self.moment, self.struck = moment, False

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if time.monotonic() >= self.moment:
            self.struck = self.model.stop_training = True
