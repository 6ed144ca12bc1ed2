"""A training run from start to end: split, initialise, fit, distil, calibrate and refit."""

import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from textcnn_keras.config import Settings, continuing
from textcnn_keras.data.examples import Examples
from textcnn_keras.distillation.replay import missing_rows
from textcnn_keras.distillation.soft_labels import teacher_encoder
from textcnn_keras.distillation.transfer_texts import usable_unlabelled
from textcnn_keras.errors import InputError
from textcnn_keras.metrics import Scores, scores_of
from textcnn_keras.models import weights_of
from textcnn_keras.progress import Progress
from textcnn_keras.trained import Trained
from textcnn_keras.training import calibration, provenance
from textcnn_keras.training.abstention import with_abstention, with_none_output
from textcnn_keras.training.batches import SHORT_TEXT, Corpus
from textcnn_keras.training.checks import class_weights
from textcnn_keras.training.distillation import Distillation, teacher_timing
from textcnn_keras.training.distribution import is_chief, strategy
from textcnn_keras.training.initialization import extended_model, new_model
from textcnn_keras.training.numba_step import NumbaTrainer
from textcnn_keras.training.optimizers import serializable
from textcnn_keras.training.stage import NO_ROWS, StageRunner
from textcnn_keras.training.validation import Split, seen_texts, split

MIN_REFIT_SHARE = 0.03  # fewer held-out rows than this would not repay the time
CONTINUING_EPOCHS = 0.3  # of those from scratch
THRESHOLD_ROWS, MAX_THRESHOLD_SHARE = 500, 0.25  # to hold out for a model that abstains


@dataclass(frozen=True)
class TrainingResult:
    trained: Trained
    history: dict[str, list[float]]
    best_epoch: int  # counted from 1
    split: Split
    trained_on: Examples  # with the validation rows, after a refit
    validation_probabilities: np.ndarray  # calibrated, and from before any refit on those rows
    scores: Scores | None  # of those
    checkpoints: list[Path]  # to delete once the model is saved
    locks: ExitStack = field(default_factory=ExitStack)  # guard them until then


def train(
    examples: Examples,
    settings: Settings,
    validation: Examples | None,
    callbacks: Sequence[Any],
    unlabelled: Sequence[str],
    descriptions: Mapping[Any, str],
    parent: Trained | None,
    checkpoints: Path | None,
) -> TrainingResult:
    strategy()  # workers must join their cluster before TensorFlow runs anything
    if checkpoints and is_chief():
        checkpoints.mkdir(parents=True, exist_ok=True)  # fail now, if it cannot be written
    progress, labels = Progress(settings.verbose), examples.labels
    data = provenance.data_record(examples, unlabelled)
    weight_of_class = class_weights(labels, settings)
    examples = examples.weighted(weight_of_class)
    given = validation and validation.of_classes(labels.classes).weighted(weight_of_class)
    if given:  # one label for each row serves a multi-label task too
        given = replace(given, labels=replace(given.labels, multi_label=labels.multi_label))
    # `best` has a better teacher than the parent, as long as every class has rows.
    all_have_rows = labels.counts().all()
    prefers_encoder = settings.preset == "best" and all_have_rows
    missing = missing_rows(parent, examples) if parent and not prefers_encoder else 0
    timing = None if missing else teacher_timing(settings, labels, len(unlabelled), bool(parent))
    if missing and not all_have_rows:  # a score on some classes would pass for all
        settings = replace(settings, dev_fraction=0.0)
    settings = replace(settings, dev_fraction=_dev_fraction(settings, len(examples), timing))
    parts = split(examples, given, settings, parent, progress)

    texts = parts.train.texts
    if unlabelled:
        unlabelled = usable_unlabelled(unlabelled, parts.validation, settings.seed, progress)
        if not (texts := [*texts, *unlabelled]):
            raise InputError("Every unlabelled text is a copy of a validation text. Add others.")
    encoder = teacher_encoder(settings, texts, progress) if timing else None
    if parent:
        model = extended_model(
            parent, texts, labels, continuing(parent.settings, settings), progress
        )
    else:
        model = new_model(texts, labels, settings, progress)

    corpus = Corpus(model.tokenizer, len(labels.classes))
    rows, held_out = (corpus.add(part.texts, part.targets) for part in parts[:2])
    settings, lengths = model.settings, corpus.lengths(rows)
    if cut := np.count_nonzero(lengths > settings.max_tokens):
        progress.note(
            f"{cut:,} texts are cut at max_tokens={settings.max_tokens} for training. "
            "Prediction reads whole texts."
        )
    runner = StageRunner(model, labels, corpus, parts.can_select, progress, checkpoints)
    teacher = Distillation(runner, model, parts, rows, held_out, encoder, unlabelled, descriptions)
    transfer, repeats = teacher.mixed_rows() if timing == "first" else (NO_ROWS, 1)
    if parent and missing:
        transfer, repeats = teacher.replayed_rows(parent, missing)
    mixed = np.append(rows.repeat(repeats), transfer)
    epochs = _epochs(corpus, mixed, len(labels.classes), settings, bool(parent))
    settings = replace(settings, epochs=settings.epochs or epochs)
    model = replace(model, settings=settings)
    # Scrambled texts are as new to a model after more training as before, unlike any real row.
    probe = corpus.add_scrambled(rows, settings.seed)
    inherited = parent and calibration.of_parent(parent, model, runner.probabilities(probe))

    stage = runner.fit("Training", settings, mixed, held_out, callbacks)
    if timing == "after":
        stage = teacher.after(stage, callbacks)
    raw = runner.probabilities(held_out)
    if inherited and not parts.can_select:
        fitted = calibration.matching(inherited, runner.probabilities(probe), model)
    else:
        fitted = calibration.on_validation(raw, parts.validation.labels, model)
    probabilities = calibration.with_temperature(raw, fitted.temperature, model.multi_label)

    # What a user's callbacks steered must be the model that they get.
    refit = settings.refit and not given and not stage.intervened
    if refit := refit and len(held_out) >= max(MIN_REFIT_SHARE * len(examples), 1):
        before = runner.probabilities(probe)
        shorter = replace(stage.settings, epochs=math.ceil(stage.last_epoch / 2))
        everything = np.append(mixed, held_out.repeat(repeats))
        runner.fit("Refitting on all rows", shorter, everything, rate_scale=stage.rate_scale)
        after = runner.probabilities(probe)
        if inherited or len(held_out) >= calibration.MIN_ROWS:
            fitted = calibration.after_refit(fitted, before, after, model)
        if settings.abstains:  # the threshold must suit the finished model
            raw = calibration.as_after_refit(raw, before, after, model.multi_label)
            probabilities = calibration.with_temperature(raw, fitted.temperature, model.multi_label)

    engine = "numba" if runner.engine is NumbaTrainer else "keras"
    learnt = np.append(parts.train_keys, parts.validation_keys[: None if refit else 0])
    trained = replace(
        model,
        settings=serializable(replace(settings, engine=engine)),
        weights=weights_of(runner.graph),
        temperature=fitted.temperature,
        thresholds=fitted.thresholds,
        seen_texts=seen_texts(parent, learnt),
        read_with=examples.read_with or (parent.read_with if parent else None),
    ).rounded_like(model)
    # The graph scales only the features.
    trained.weights["head"][1] /= np.float32(fitted.temperature)
    if not len(examples):
        trained = replace(trained, priors=teacher.show_predictions(transfer))
        stage.history.pop("accuracy", None)  # it is only agreement with the teacher
    elif missing and not labels.multi_label:  # the rows alone would leave out the old classes
        shares = corpus.targets(np.append(rows, transfer)[-10_000:])[0].mean(axis=0, dtype=float)
        trained = replace(trained, priors=tuple(shares.tolist()))
    warnings: list[str] = []
    if settings.abstains:
        trained, probabilities = with_none_output(trained, probabilities)
        trained, warnings = with_abstention(trained, probabilities, parts.validation.labels, parent)
    for warning in warnings:
        Progress(True).note(f"Warning: {warning}")

    scores = scores_of(trained, parts.validation.labels, [probabilities]) if len(held_out) else None
    record = {
        "data": data | {"validation_rows": len(held_out), "refitted_on_them": bool(refit)},
        "teacher": encoder and provenance.encoder_record(encoder.name),
        "scores": {"dev": scores.figures()} if scores else {},
        "warnings": warnings,
    }
    trained = replace(trained, provenance=provenance.stamp() | trained.provenance | record)
    trained_on = examples if refit else parts.train
    return TrainingResult(
        trained,
        stage.history,
        stage.best_epoch,
        parts,
        trained_on,
        probabilities,
        scores,
        runner.checkpoints,
    )


def _dev_fraction(settings: Settings, rows: int, timing: str | None) -> float:
    """The default follows the data, as long as a refit will give the held-out rows back."""
    if not (settings.refit and rows and settings.dev_fraction == Settings.dev_fraction):
        return settings.dev_fraction
    if settings.abstains:
        return max(settings.dev_fraction, min(round(THRESHOLD_ROWS / rows, 2), MAX_THRESHOLD_SHARE))
    # The teacher needs every one of so few rows, and they could calibrate nothing.
    too_few = timing == "first" and settings.dev_fraction * rows < calibration.MIN_ROWS
    return 0.0 if too_few else settings.dev_fraction


def _epochs(
    corpus: Corpus, rows: np.ndarray, classes: int, settings: Settings, continues: bool
) -> int:
    epochs = 8 * (10_000 / len(rows)) ** 0.4  # more data gets more steps but fewer passes
    epochs *= max(classes / 6, 1) ** 0.25  # many classes take longer to tell apart
    long_share = np.mean(corpus.lengths(rows).clip(max=settings.max_tokens) > 2 * SHORT_TEXT)
    epochs *= 1 + (settings.skimming > 0) * long_share
    epochs *= 1 + 2 * settings.token_dropout * corpus.unspaced_share(rows)
    epochs *= CONTINUING_EPOCHS if continues else 1
    return max(2, min(60, round(epochs)))
