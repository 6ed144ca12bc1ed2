"""A training run from start to end."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from textcnn_keras.backend import keras, tf
from textcnn_keras.config import Settings
from textcnn_keras.data.examples import Examples
from textcnn_keras.data.splits import dev_split
from textcnn_keras.models import build_graph, weights_of
from textcnn_keras.progress import Progress
from textcnn_keras.trained import Trained
from textcnn_keras.training import calibration
from textcnn_keras.training.callbacks import FIGURES, BestEpoch, ProgressBar
from textcnn_keras.training.checkpoint import Checkpoint
from textcnn_keras.training.checks import class_weights
from textcnn_keras.training.corpus import Corpus
from textcnn_keras.training.distribution import strategy
from textcnn_keras.training.outcome import Outcome
from textcnn_keras.training.start import extended_model, new_model
from textcnn_keras.training.teacher import Lessons, Teacher
from textcnn_keras.training.trainer import Steps, Trainer

MIN_REFIT_SHARE = 0.03  # fewer held-out rows than this would not repay the time


def train(
    examples: Examples,
    settings: Settings,
    dev: Examples | None = None,
    *,
    callbacks: Sequence[Any] = (),
    unlabelled: Sequence[str] = (),
    start_from: Trained | None = None,
    checkpoints: Path | None = None,
) -> Outcome:
    strategy()  # workers must join their cluster before TensorFlow runs anything
    progress = Progress(settings.verbose)
    weight_of_class = class_weights(examples.labels, settings)
    examples = examples.weighted(weight_of_class)
    if dev is None:
        rows, dev = map(examples.take, dev_split(examples, settings.dev_fraction, settings.seed))
        # What a user's callbacks watched and steered must be the model that they get.
        refit = settings.refit and not callbacks and len(dev) >= MIN_REFIT_SHARE * len(examples)
    else:
        rows, refit = examples, False
        dev = dev.of_classes(examples.labels.classes).weighted(weight_of_class)
    progress.note(f"Training on {len(rows):,} rows, with {len(dev):,} more as dev rows.")

    if start_from:
        model = extended_model(start_from, rows, settings, progress)
    else:
        model = new_model(rows, settings, progress)
    teacher = Teacher(rows, unlabelled, settings, progress) if settings.preset == "best" else None
    run = _Run(model, _seeded_graph(model), teacher, progress, checkpoints)

    steps, best = run.stage("Training", rows, dev, settings.epochs, callbacks)
    probabilities, temperature, thresholds = _calibrate(steps, dev, model)
    if refit:
        no_rows = dev.take(np.arange(0))
        run.stage("Refitting on all rows", examples, no_rows, math.ceil(best.finished / 2))

    weights = weights_of(run.graph)
    weights["head"][1] /= np.float32(temperature)  # the graph scales the features, not the bias
    trained = replace(model, weights=weights, temperature=temperature, thresholds=thresholds)
    columns = zip(FIGURES, best.history[: best.finished].T, strict=True)
    history = {name: values.tolist() for name, values in columns if np.isfinite(values).all()}
    return Outcome(trained, history, best.best, rows, dev, probabilities, run.checkpoint_paths)


def planned_epochs(rows: int, classes: int) -> int:
    """More data gets more steps but fewer passes, and many classes take longer to tell apart."""
    return max(2, min(60, round(8 * (10_000 / rows) ** 0.4 * max(classes / 6, 1) ** 0.25)))


@dataclass
class _Run:
    model: Trained
    graph: keras.Model
    teacher: Teacher | None
    progress: Progress
    checkpoints: Path | None
    checkpoint_paths: list[Path] = field(default_factory=list)

    def stage(
        self, title: str, rows: Examples, dev: Examples, epochs: int, callbacks: Sequence[Any] = ()
    ) -> tuple[Steps, BestEpoch]:
        """One call of `fit`, which leaves the best epoch's weights in the graph."""
        model = self.model
        lessons = self.teacher.lessons(rows) if self.teacher else Lessons([], rows.targets)
        texts = chain(rows.texts, lessons.texts)
        corpus = Corpus(texts, lessons.targets, model.tokenizer, model.settings.max_tokens)
        if corpus.cut_texts and not self.checkpoint_paths:
            self.progress.note(
                f"{corpus.cut_texts:,} texts are cut at max_tokens={model.settings.max_tokens} "
                "for training. Prediction reads whole texts."
            )
        epochs = epochs or planned_epochs(len(corpus), len(model.classes))
        settings = replace(model.settings, epochs=epochs)
        steps = Steps(self.graph, settings, corpus, Corpus(dev.texts, dev.targets, model.tokenizer))
        best = BestEpoch(steps, *dev.targets(np.arange(len(dev))), model.multi_label)
        ours: list[keras.callbacks.Callback] = [steps, best]

        if self.checkpoints:
            checkpoint = Checkpoint(self.checkpoints, steps, best)
            checkpoint.resume()
            ours.append(checkpoint)
            self.checkpoint_paths.append(checkpoint.path)
            if best.finished:
                self.progress.note(f"{title}: resuming after epoch {best.finished}.")
        shown = ProgressBar(self.progress, title, steps, best.finished)
        with shown.bar:
            Trainer(self.graph, steps, settings).fit(
                tf.data.Dataset.range(steps.per_epoch),  # `steps` shuffles and builds the batches
                initial_epoch=best.finished,
                epochs=best.finished if best.stalled else epochs,
                callbacks=[*ours, shown, *callbacks],
                shuffle=False,
                verbose=0,
            )
        return steps, best


def _seeded_graph(model: Trained) -> keras.Model:
    """Keras seeds its initialisers from `random`, whose state belongs to the caller."""
    state = random.getstate()
    random.seed(model.settings.seed)
    try:
        return build_graph(model)
    finally:
        random.setstate(state)


def _calibrate(
    steps: Steps, dev: Examples, model: Trained
) -> tuple[np.ndarray, float, tuple[float, ...]]:
    """The dev probabilities once calibrated, the temperature and the thresholds."""
    if not len(dev):
        return np.empty((0, len(model.classes)), np.float32), 1.0, ()
    steps.read_graph()
    probabilities, targets = steps.dev_probabilities(), dev.labels.indicators()
    temperature = 1.0
    if model.settings.calibrate:
        temperature = calibration.best_temperature(probabilities, targets, model.multi_label)
        probabilities = calibration.tempered(probabilities, temperature, model.multi_label)
    thresholds = calibration.best_thresholds(probabilities, targets) if model.multi_label else ()
    return probabilities, temperature, thresholds
