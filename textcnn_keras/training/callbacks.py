"""What happens around the steps: scoring on dev, stopping early and showing progress."""

from typing import Any

import numpy as np

from textcnn_keras.backend import keras
from textcnn_keras.progress import Progress
from textcnn_keras.training.calibration import row_scores
from textcnn_keras.training.distribution import from_chief
from textcnn_keras.training.trainer import Steps

FIGURES = ["loss", "accuracy", "val_loss", "val_accuracy"]


class BestEpoch(keras.callbacks.Callback):
    """Adds the dev scores to each epoch's logs, stops when they stall, and restores the best.

    `targets` and `weights` are the dev rows'. With no such rows, the last epoch is the best.
    """

    def __init__(
        self, steps: Steps, targets: np.ndarray, weights: np.ndarray, multi_label: bool
    ) -> None:
        super().__init__()
        self._steps, self._multi_label = steps, multi_label
        self._targets, self._weights = targets, weights if weights.any() else None
        self.history = np.full((steps.settings.epochs, len(FIGURES)), np.nan)
        self.snapshot = steps.snapshot()

    @property
    def finished(self) -> int:
        return int(np.isfinite(self.history[:, 0]).sum())

    @property
    def best(self) -> int:
        """Counted from 1: the highest dev accuracy and, among equals, the lowest dev loss."""
        if not len(self._targets) or not self.finished:
            return self.finished
        *_, loss, accuracy = self.history[: self.finished].T
        return 1 + int(np.lexsort((loss, -accuracy))[0])

    @property
    def stalled(self) -> bool:
        if self.finished - self.best < max(self._steps.settings.patience, 1):
            return False
        # Accuracy on a small dev set moves in jumps, so a falling loss counts as progress too.
        lowest_loss = 1 + int(self.history[: self.finished, 2].argmin())
        return self.finished - lowest_loss >= max(self._steps.settings.patience, 1)

    def figures(self) -> dict[str, list[float]]:
        columns = zip(FIGURES, self.history[: self.finished].T, strict=True)
        return {name: values.tolist() for name, values in columns if np.isfinite(values).all()}

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if len(self._targets):
            probabilities = self._steps.dev_probabilities()
            by_row = row_scores(probabilities, self._targets, self._multi_label)
            scores = np.average(by_row, axis=1, weights=self._weights)
            # Workers must agree on when to stop, whatever their rounding.
            logs["val_loss"], logs["val_accuracy"] = from_chief(scores).tolist()
        self.history[epoch] = [logs.get(name, np.nan) for name in FIGURES]
        if self.best == epoch + 1:
            self.snapshot = self._steps.snapshot()
        self.model.stop_training |= self.stalled

    def on_train_end(self, logs: Any = None) -> None:
        self._steps.restore(self.snapshot)


class ProgressBar(keras.callbacks.Callback):
    """One bar for the whole run."""

    def __init__(self, progress: Progress, title: str, steps: Steps, finished: int) -> None:
        super().__init__()
        self._epochs, self._per_epoch = steps.settings.epochs, steps.per_epoch
        total, done = self._epochs * self._per_epoch, finished * self._per_epoch
        self.bar = progress.bar(title, total, initial=done)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self.bar.update()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        figures = f"epoch {epoch + 1}/{self._epochs}, loss {logs['loss']:.3f}"
        dev = f", dev accuracy {logs['val_accuracy']:.1%}" if "val_accuracy" in logs else ""
        self.bar.set_postfix_str(figures + dev, refresh=False)
