"""Keras callbacks: choosing the epoch, showing progress and keeping to a deadline."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from textcnn_keras.backend import keras, tf
from textcnn_keras.errors import InputError
from textcnn_keras.progress import Progress

BATCH_HOOKS = [f"on_{kind}batch_{end}" for kind in ("", "train_") for end in ("begin", "end")]


def snapshot(variables: Sequence[keras.Variable], tokens: np.ndarray) -> list[np.ndarray]:
    """Their values. Of an embedding and its optimizer's slots, only the rows for `tokens`."""
    return [
        (tf.gather(v.value, tokens) if "embeddings" in v.path else v).numpy() for v in variables
    ]


def restore(variables: Sequence[keras.Variable], tokens: np.ndarray, values: Sequence[Any]) -> None:
    for variable, value in zip(variables, values, strict=True):
        if "embeddings" in variable.path:
            variable.value.scatter_update(tf.IndexedSlices(value, tokens))
        else:
            variable.assign(value)


class BestEpoch(keras.callbacks.Callback):
    """Keeps the history, stops when the validation scores stall, and restores the best epoch.

    measure: the logged score to choose by. With None, the last epoch is the best.
    tokens: the embedding's rows that training can move.
    """

    def __init__(self, measure: str | None, patience: int, tokens: np.ndarray) -> None:
        super().__init__()
        self.measure, self.patience, self.tokens = measure, max(patience, 1), tokens
        self.logs: dict[int, dict[str, float]] = {}  # by epoch, counted from 1
        self.weights: list[np.ndarray] = []

    @property
    def last(self) -> int:
        return max(self.logs, default=0)

    @property
    def best(self) -> int:
        """The highest score and, among equals, the lowest loss.

        A score on few rows moves in jumps, so a high one is luck while the loss is still falling.
        """
        if not (self.measure and self.logs):
            return self.last
        scores = {e: (logs[self.measure], -logs["val_loss"]) for e, logs in self.logs.items()}
        least_loss = max(scores, key=lambda epoch: scores[epoch][1])
        return max((epoch for epoch in scores if epoch >= least_loss), key=scores.__getitem__)

    @property
    def stalled(self) -> bool:
        return self.last - self.best >= self.patience

    @property
    def history(self) -> dict[str, list[float]]:
        epochs = list(self.logs.values())
        return {name: [logs[name] for logs in epochs] for name in (epochs or [{}])[0]}

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if not np.isfinite(logs["loss"]):
            raise InputError("The loss is no longer finite. Lower the learning_rate.")
        self.logs[epoch + 1] = dict(sorted(logs.items(), key=lambda item: item[0] != "loss"))
        if self.measure and self.best == self.last:
            self.weights = snapshot(self.model.trainable_variables, self.tokens)
        self.model.stop_training |= self.stalled

    def on_train_end(self, logs: Any = None) -> None:
        if self.best != self.last:
            restore(self.model.trainable_variables, self.tokens, self.weights)


class UserCallbackMonitor(keras.callbacks.Callback):
    """Tells a user's callbacks that steer from those that only watch. It goes just before them."""

    def __init__(self, best: BestEpoch) -> None:
        super().__init__()
        self._best, self._epoch_of, self._rates = best, dict[int, int](), set[float]()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._epoch_of.setdefault(self._signature(), epoch + 1)
        if isinstance(rate := self.model.optimizer.learning_rate, keras.Variable):
            self._rates.add(float(rate.numpy()))

    def on_train_end(self, logs: Any = None) -> None:
        self._epoch_of[self._signature()] = self._best.best
        self._left, self._stopped = self._signature(), self.model.stop_training

    def kept_epoch(self) -> int:
        """The one whose weights the model has, after any `restore_best_weights`."""
        return self._epoch_of.get(self._signature(), self._best.last)

    def intervened(self) -> bool:
        """Whether they stopped the run, changed the learning rate or replaced the weights."""
        rates = self._rates - {float(np.float32(self.model.settings.learning_rate))}
        stopped = self._stopped and not self._best.stalled
        return bool(stopped or rates or self._signature() != self._left)

    def _signature(self) -> int:
        return hash(self.model.get_layer("head").kernel.numpy().tobytes())


class ProgressBar(keras.callbacks.Callback):
    """One bar for all the epochs."""

    def __init__(self, progress: Progress, title: str, epochs: int, steps: int) -> None:
        super().__init__()
        self._epochs, self.bar = epochs, progress.bar(title, epochs * steps)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.bar.update(self.model.steps_done() - self.bar.n)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        figures = f"epoch {epoch + 1}/{self._epochs}, loss {logs['loss']:.3f}"
        if "val_micro_f1" in logs:
            figures += f", validation micro F1 {logs['val_micro_f1']:.3f}"
        elif "val_accuracy" in logs:
            figures += f", validation accuracy {logs['val_accuracy']:.1%}"
        self.bar.set_postfix_str(figures, refresh=False)


class Deadline(keras.callbacks.Callback):
    """Stops soon after `moment`, on the clock of `time.monotonic`."""

    def __init__(self, moment: float) -> None:
        super().__init__()
        self.moment, self.expired = moment, False

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if time.monotonic() >= self.moment:
            self.expired = self.model.stop_training = True


def has_batch_hooks(callback: keras.callbacks.Callback) -> bool:
    if isinstance(callback, Deadline) or getattr(callback, "save_freq", None) == "epoch":
        return False
    own = (getattr(getattr(callback, hook), "__func__", None) for hook in BATCH_HOOKS)
    return list(own) != [getattr(keras.callbacks.Callback, hook) for hook in BATCH_HOOKS]
