"""One call of `model.fit`. A run has up to four: training, two with a teacher, and the refit."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from textcnn_keras.backend import keras, tf
from textcnn_keras.config import CHANNELS, Settings
from textcnn_keras.data.labels import Labels
from textcnn_keras.metrics import selection_measure
from textcnn_keras.progress import Progress
from textcnn_keras.trained import Trained
from textcnn_keras.training.batches import SHORT_TEXT, Corpus
from textcnn_keras.training.callbacks import (
    BestEpoch,
    ProgressBar,
    UserCallbackMonitor,
    has_batch_hooks,
    snapshot,
)
from textcnn_keras.training.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from textcnn_keras.training.distribution import evenly_divisible, from_chief, is_chief, strategy
from textcnn_keras.training.initialization import starting_graph
from textcnn_keras.training.keras_step import KerasTrainer
from textcnn_keras.training.numba_step import NumbaTrainer, numba_scorer
from textcnn_keras.training.objectives import loss_and_metrics
from textcnn_keras.training.optimizers import make_optimizer, serializable
from textcnn_keras.workspace import CHECKPOINT_NAME

NO_ROWS = np.arange(0)


class StageResult(NamedTuple):
    settings: Settings
    rate_scale: float
    history: dict[str, list[float]]
    best_epoch: int  # counted from 1
    last_epoch: int
    intervened: bool  # by the user's callbacks


class StageRunner:
    """Trains one graph on parts of one corpus.

    can_select: whether the validation rows are enough to pick an epoch.
    """

    def __init__(
        self,
        model: Trained,
        labels: Labels,
        corpus: Corpus,
        can_select: bool,
        progress: Progress,
        checkpoint_folder: Path | None,
    ) -> None:
        self.graph, self.corpus, self.progress = starting_graph(model, labels), corpus, progress
        self.measure, self.can_select = selection_measure(labels, model.settings), can_select
        self.checkpoint_folder, self.checkpoints = checkpoint_folder, list[Path]()
        settings = model.settings
        one_cpu = strategy().num_replicas_in_sync == 1 and not tf.config.list_logical_devices("GPU")
        numba = settings.engine == "numba" or (
            settings.engine == "auto" and settings.numba_applies and one_cpu
        )
        self.engine = NumbaTrainer if numba else KerasTrainer
        ids = [tf.TensorSpec((None, None), tf.int32)]
        self._score = (
            numba_scorer(self.graph, settings)
            if numba
            else tf.function(self.graph, input_signature=ids)
        )

    def fit(
        self,
        title: str,
        settings: Settings,
        rows: np.ndarray,
        validation: np.ndarray = NO_ROWS,
        callbacks: Sequence[Any] = (),
        rate_scale: float = 1.0,
    ) -> StageResult:
        steps = math.ceil(len(rows) / settings.batch_size)
        tokens = np.flatnonzero(self.corpus.used_tokens)
        model = self._compiled(settings, tokens, steps * settings.epochs, rate_scale)
        if not settings.named_optimizer:  # weight decay and momentum move the other rows too
            tokens = np.arange(len(self.corpus.used_tokens))

        measure = f"val_{self.measure}" if self.can_select and len(validation) else None
        # Span dropout can hide the phrase that decides a long text until the last epochs.
        drops_spans = settings.skimming and np.median(self.corpus.lengths(rows)) > 2 * SHORT_TEXT
        best = BestEpoch(measure, settings.epochs if drops_spans else settings.patience, tokens)
        ours: list[keras.callbacks.Callback] = [best]
        if self.checkpoint_folder:
            identity = repr((serializable(replace(settings, verbose=False)), rate_scale)).encode()
            identity += self.corpus.fingerprint(rows) + self.corpus.fingerprint(validation)
            ours.append(checkpoint := Checkpoint(self.checkpoint_folder, identity, model, best))
            self.checkpoints.append(checkpoint.path)
            checkpoint.resume()
            if best.last:
                self.progress.note(f"{title}: resuming after epoch {best.last}.")

        data = self._batches(model, rows, steps, any(map(has_batch_hooks, callbacks)))
        held_out = (
            evenly_divisible(self.corpus.validation_data(validation)) if len(validation) else None
        )
        shown = ProgressBar(self.progress, title, settings.epochs, steps)
        users = UserCallbackMonitor(best)
        with shown.bar:
            model.fit(
                data,
                validation_data=held_out,
                initial_epoch=best.last,
                epochs=best.last if best.stalled else settings.epochs,
                callbacks=keras.callbacks.CallbackList(
                    [*ours, shown, users, *callbacks],
                    add_history=True,
                    model=model,
                    verbose=0,
                    epochs=settings.epochs,
                    steps=steps,
                ),
                shuffle=False,  # `data` is shuffled already
                verbose=0,
            )
        if best.stalled:
            self.progress.note(f"The validation score has stalled, so epoch {best.best} is kept.")
        return StageResult(
            settings, rate_scale, best.history, users.kept_epoch(), best.last, users.intervened()
        )

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        """Without dropout or a temperature."""
        found = np.empty((len(rows), self.graph.output_shape[1]), np.float32)
        for group in self.corpus.by_length(rows):
            found[group] = self._score(self.corpus.tokens(rows[group]).padded())
        return found

    def cached(self, digest: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """The chief's result of a long computation, kept with the checkpoints for a resumed run."""
        if not (self.checkpoint_folder and is_chief()):
            return from_chief({"result": [compute()]} if is_chief() else {})["result"][0]
        self.checkpoints.append(path := self.checkpoint_folder / CHECKPOINT_NAME.format(digest))
        if not (found := read_checkpoint(path)):
            write_checkpoint(path, found := {"result": [compute()]})
        return from_chief(found)["result"][0]

    def _batches(
        self, model: KerasTrainer, rows: np.ndarray, steps: int, one_at_a_time: bool
    ) -> tf.data.Dataset:
        """The Numba engine takes many batches as one, unless a callback must see each."""
        settings, is_numba = model.settings, isinstance(model, NumbaTrainer)
        data = self.corpus.training_chunks(
            rows, settings, lambda: model.steps_done() // steps, bucketed=not is_numba
        )
        if one_at_a_time or not (is_numba and settings.named_optimizer):
            data = data.rebatch(settings.batch_size)
            data = data.apply(tf.data.experimental.assert_cardinality(steps))
        return evenly_divisible(data)

    def _compiled(
        self, settings: Settings, tokens: np.ndarray, steps: int, rate_scale: float
    ) -> KerasTrainer:
        tables = [self.graph.get_layer(name).embeddings for name in CHANNELS[settings.channels]]
        norm = np.linalg.norm(np.sum(snapshot(tables, tokens), axis=0), axis=1).mean()
        with strategy().scope():
            graph = self.graph
            model = self.engine(graph.input, graph.output, name=graph.name)
            model.compile(
                make_optimizer(settings, steps, rate_scale),
                **loss_and_metrics(settings, self.measure, graph.output_shape[1]),
                jit_compile=False,  # XLA would compile again for each length of batch
                settings=settings,
                epsilon=settings.adversarial * float(norm),
            )
        return model
