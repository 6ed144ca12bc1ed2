"""The temperature of the probabilities, and the thresholds of a multi-label model."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit, softmax

from textcnn_keras.data.labels import Labels, codes_in
from textcnn_keras.metrics import cross_entropy
from textcnn_keras.trained import Trained

MIN_ROWS = 30  # fewer validation rows tell nothing of a temperature or a threshold
MIN_POSITIVES = 20  # that a class needs before it gets a threshold of its own
CANDIDATES = np.linspace(0.05, 0.95, 91)
OVERCONFIDENCE_SHARE = 0.8  # of a refit's gain in confidence. The rest comes with more accuracy


class Calibration(NamedTuple):
    temperature: float = 1.0
    thresholds: tuple[float, ...] = ()


class Reference(NamedTuple):
    """A calibrated model's mean confidence on some texts that it has not learnt."""

    confidence: float
    thresholds: tuple[float, ...]


def on_validation(probabilities: np.ndarray, labels: Labels, model: Trained) -> Calibration:
    if len(labels) < MIN_ROWS:
        return Calibration()
    targets, temperature, multi_label = labels.indicators(), 1.0, model.multi_label
    if model.settings.calibrate:
        known = probabilities.any(axis=1)  # a text with no known token has no logits to scale
        temperature = best_temperature(probabilities[known], targets[known], multi_label)
    scaled = with_temperature(probabilities, temperature, multi_label)
    return Calibration(temperature, best_thresholds(scaled, targets) if multi_label else ())


def of_parent(parent: Trained, model: Trained, probabilities: np.ndarray) -> Reference:
    """`probabilities` are from `model` before training, while it still has the parent's weights."""
    old = codes_in(model.classes, parent.classes)
    thresholds = np.full(len(model.classes), np.median(parent.decision_thresholds()), float)
    thresholds[old] = parent.decision_thresholds()
    confidence = _mean_top_probability(probabilities[:, old], parent.temperature, model.multi_label)
    return Reference(confidence, tuple(thresholds.round(3).tolist()) if model.multi_label else ())


def matching(reference: Reference, probabilities: np.ndarray, model: Trained) -> Calibration:
    """For a model with no rows left to calibrate on: be as confident as the reference is."""

    found = _temperature_for(reference.confidence, probabilities, model.multi_label)
    return Calibration(found if model.settings.calibrate else 1.0, reference.thresholds)


def after_refit(
    fitted: Calibration, before: np.ndarray, after: np.ndarray, model: Trained
) -> Calibration:
    """More training makes a model surer of itself. `before` and `after` are for the same texts."""
    confidence = _mean_top_probability(before, fitted.temperature, model.multi_label)
    rise = matching(Reference(confidence, ()), after, model).temperature / fitted.temperature
    return fitted._replace(temperature=fitted.temperature * rise**OVERCONFIDENCE_SHARE)


def as_after_refit(
    probabilities: np.ndarray, before: np.ndarray, after: np.ndarray, multi_label: bool
) -> np.ndarray:
    """The same answers, made as sure of themselves as the refit has made the model."""
    temperature = _temperature_for(
        _mean_top_probability(after, 1.0, multi_label), before, multi_label
    )
    return with_temperature(probabilities, temperature, multi_label)


def _temperature_for(confidence: float, probabilities: np.ndarray, multi_label: bool) -> float:
    def gap(log_temperature: float) -> float:
        ours = _mean_top_probability(probabilities, np.exp(log_temperature), multi_label)
        return abs(ours - confidence) + 1e-4 * log_temperature**2

    return float(np.exp(minimize_scalar(gap, bounds=(-3, 3), method="bounded").x))


def _mean_top_probability(
    probabilities: np.ndarray, temperature: float, multi_label: bool
) -> float:
    scaled = with_temperature(probabilities, temperature, multi_label)
    return float((np.maximum(scaled, 1 - scaled) if multi_label else scaled.max(axis=1)).mean())


def with_temperature(
    probabilities: np.ndarray, temperature: float, multi_label: bool
) -> np.ndarray:
    """What the probabilities become when the logits are divided by `temperature`."""
    if multi_label:
        return expit(logit(probabilities.clip(1e-30, 1 - 1e-7)) / temperature)
    return softmax(np.log(probabilities.clip(1e-30)) / temperature, axis=1)


def best_temperature(probabilities: np.ndarray, targets: np.ndarray, multi_label: bool) -> float:
    def loss(log_temperature: float) -> float:
        scaled = with_temperature(probabilities, np.exp(log_temperature), multi_label)
        # The prior keeps a few validation rows, all of them right, from making the model certain.
        return cross_entropy(scaled, targets, multi_label).sum() + 2 * log_temperature**2

    return float(np.exp(minimize_scalar(loss, bounds=(-2, 2), method="bounded").x))


def best_thresholds(probabilities: np.ndarray, targets: np.ndarray) -> tuple[float, ...]:
    """The threshold with the best micro F1, moved half-way to each frequent class's own best."""
    hits = np.array([((probabilities >= t) * targets).sum(axis=0) for t in CANDIDATES])
    sizes = np.array([(probabilities >= t).sum(axis=0) for t in CANDIDATES]) + targets.sum(axis=0)
    shared = _best_candidate(hits.sum(axis=1), sizes.sum(axis=1))
    own = np.array([_best_candidate(*column) for column in zip(hits.T, sizes.T, strict=True)])
    frequent = targets.sum(axis=0) >= MIN_POSITIVES
    return tuple(np.where(frequent, (own + shared) / 2, shared).round(3).tolist())


def _best_candidate(hits: np.ndarray, sizes: np.ndarray) -> float:
    f1 = 2 * hits / sizes.clip(1)
    return float(np.median(CANDIDATES[f1 == f1.max()]))
