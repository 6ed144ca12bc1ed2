"""A training run from start to end."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from textcnn_keras.config import Settings
from textcnn_keras.data.examples import Examples
from textcnn_keras.data.splits import dev_split, most_dev_rows
from textcnn_keras.loading import predictor_for
from textcnn_keras.progress import Progress
from textcnn_keras.trained import Trained
from textcnn_keras.training import calibration
from textcnn_keras.training.checks import class_weights
from textcnn_keras.training.distribution import is_chief, strategy
from textcnn_keras.training.outcome import Outcome
from textcnn_keras.training.stages import Run
from textcnn_keras.training.start import extended_model, new_model
from textcnn_keras.training.teacher import MAX_UNLABELLED, make_lessons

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
    if checkpoints and is_chief():
        checkpoints.mkdir(parents=True, exist_ok=True)  # fail now, if it cannot be written
    progress = Progress(settings.verbose)
    weight_of_class = class_weights(examples.labels, settings)
    examples = examples.weighted(weight_of_class)
    if dev is None:
        rows, dev = map(examples.take, dev_split(examples, settings.dev_fraction, settings.seed))
        # What a user's callbacks watched and steered must be the model that they get.
        refit = settings.refit and not callbacks and len(dev) >= MIN_REFIT_SHARE * len(examples)
    else:
        rows, refit = examples, False
        if len(dev) > (most := most_dev_rows(examples)):
            dev = dev.take(np.random.default_rng(settings.seed).permutation(len(dev))[:most])
        dev = dev.of_classes(examples.labels.classes).weighted(weight_of_class)
    progress.note(f"Training on {len(rows):,} rows, with {len(dev):,} more as dev rows.")

    if len(unlabelled) > MAX_UNLABELLED:
        progress.note(f"The teacher reads a random {MAX_UNLABELLED:,} of the unlabelled texts.")
    chosen = np.random.default_rng(settings.seed).permutation(len(unlabelled))[:MAX_UNLABELLED]
    unlabelled = [unlabelled[row] for row in chosen]
    texts = [*rows.texts, *unlabelled] if unlabelled else rows.texts
    if start_from:
        model = extended_model(start_from, texts, rows.labels, settings, progress)
    else:
        model = new_model(texts, rows.labels, settings, progress)

    run = Run(model, progress, checkpoints)
    stage = run.stage("Training", model.settings, rows, dev, callbacks=callbacks)
    lessons = None
    if settings.preset == "best":
        lessons = make_lessons(predictor_for(run.model), rows, dev, unlabelled, progress)
        # Soft labels on so many texts leave little to overfit.
        taught = replace(model.settings, adversarial=0.0, dropout=min(settings.dropout, 0.1))
        stage = run.stage("Learning from the teacher", taught, rows, dev, lessons, callbacks)
    probabilities, temperature, thresholds = _calibrate(stage.dev_probabilities, dev, model)
    if refit:
        shorter = replace(stage.settings, epochs=math.ceil(len(stage.history["loss"]) / 2))
        run.stage("Refitting on all rows", shorter, examples, dev.take(np.arange(0)), lessons)

    trained = replace(run.model, temperature=temperature, thresholds=thresholds)
    trained.weights["head"][1] /= np.float32(temperature)  # the graph scales only the features
    parts = rows, examples if refit else rows, dev
    return Outcome(trained, stage.history, stage.best_epoch, *parts, probabilities, run.files)


def _calibrate(
    probabilities: np.ndarray, dev: Examples, model: Trained
) -> tuple[np.ndarray, float, tuple[float, ...]]:
    """The dev probabilities once calibrated, the temperature and the thresholds."""
    if not len(dev):
        return probabilities, 1.0, ()
    targets, temperature = dev.labels.indicators(), 1.0
    if model.settings.calibrate:
        temperature = calibration.best_temperature(probabilities, targets, model.multi_label)
        probabilities = calibration.tempered(probabilities, temperature, model.multi_label)
    thresholds = calibration.best_thresholds(probabilities, targets) if model.multi_label else ()
    return probabilities, temperature, thresholds
