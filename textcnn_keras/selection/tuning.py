"""A search for better settings within a time budget."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from textcnn_keras.classifier import TextClassifier
from textcnn_keras.config import Settings
from textcnn_keras.data.examples import Examples
from textcnn_keras.data.splits import text_keys, validation_split
from textcnn_keras.errors import InputError, import_extra
from textcnn_keras.metrics import selection_measure
from textcnn_keras.progress import Progress
from textcnn_keras.selection.search import Search, open_settings
from textcnn_keras.training.checks import check_task

REFIT_COST = 1.7  # a training run that ends with a refit, in trials of the same settings


@dataclass(frozen=True)
class Trial:
    settings: dict[str, Any]  # those that the search chose
    score: float
    seconds: float
    finished: bool


@dataclass(frozen=True)
class Tuning:
    classifier: TextClassifier  # fitted, with the best settings
    settings: dict[str, Any]  # what to add to the fixed settings to train it again
    measure: str
    score: float
    trials: list[Trial]  # in order, the untuned recipe first


def tune(
    texts: Iterable[str],
    labels: Iterable[Any],
    minutes: float = 10,
    dev: tuple[Iterable[str], Iterable[Any]] | None = None,
    **fixed: Any,
) -> Tuning:
    """Search for the settings with the best validation score, and train with them.

    Args:
        texts: a list, an array or a Series of strings.
        labels: their labels.
        minutes: for the search and the final training together.
        dev: validation texts and labels, in place of a share of the rows.
        **fixed: keywords of `TextClassifier`, which the search leaves as they are.

    Returns:
        The fitted classifier, its settings and score, and every trial.

    >>> tune(texts, labels, minutes=0.02, vectors="random", verbose=False).measure
    'accuracy'
    """
    return tune_examples(Examples.of(texts, labels), minutes, Examples.of_pair(dev, "dev"), fixed)


def tune_examples(
    examples: Examples, minutes: float, dev: Examples | None, fixed: dict[str, Any]
) -> Tuning:
    fixed = {name: value for name, value in fixed.items() if value is not None}
    recipe = Settings.of(**fixed)
    names, progress = open_settings(recipe, fixed), Progress(recipe.verbose)
    _check(examples, minutes, dev, recipe, names)
    end = time.monotonic() + 60 * minutes
    final_cost = REFIT_COST if recipe.refit and dev is None else 0
    trials = _Trials(examples, dev, fixed, recipe)

    progress.note(f"Tuning {', '.join(names)} for {minutes:g} min, from the untuned recipe.")
    best, classifier = trials.run({}, end)
    search = Search(classifier.trained_.settings, names, best.score)  # with what the data decided
    least = best.score + trials.noise(classifier)
    time_to_refit = end - time.monotonic() > final_cost * best.seconds
    while best.finished:
        # Whichever wins, this trial or the best so far, must leave time for the final training.
        left = end - (now := time.monotonic())
        allowed = min(left - final_cost * best.seconds, left / (1 + final_cost))
        if allowed < min(trial.seconds for trial in trials.done if trial.finished) / 2:
            break
        try:
            trial, candidate = trials.run(search.ask(), now + allowed)
        except InputError:  # the data passed the first trial, so these settings diverged
            search.tell(0)
            continue
        search.tell(trial.score)
        if trial.finished and trial.score > max(best.score, least):
            best, classifier = trial, candidate

    found = best.settings
    if not best.finished:
        progress.note("Time ran out in the first trial, so the model is undertrained. Allow more.")
    if final_cost and time_to_refit:
        progress.note("Training with the best settings.")
        classifier = TextClassifier(**fixed | found).fit_examples(examples)
    elif final_cost:
        found = {"refit": False}
    classifier.set_params(verbose=recipe.verbose)
    return Tuning(classifier, found, trials.measure, best.score, trials.done)


class _Trials:
    """The trials. They share a seed and `dev_fraction`, and so their validation rows."""

    def __init__(
        self, examples: Examples, dev: Examples | None, fixed: dict[str, Any], recipe: Settings
    ) -> None:
        self._examples, self._dev, self._fixed = examples, dev, fixed
        self._progress = Progress(recipe.verbose)
        self.measure = selection_measure(examples.labels, recipe)
        self.done: list[Trial] = []

    def run(self, chosen: dict[str, Any], until: float) -> tuple[Trial, TextClassifier]:
        from textcnn_keras.training.callbacks import Deadline

        start, deadline = time.monotonic(), Deadline(until)
        shown = self._progress.shown and not self.done
        classifier = TextClassifier(**self._fixed | chosen).set_params(refit=False, verbose=shown)
        fitted = classifier.fit_examples(self._examples, self._dev, callbacks=[deadline]).result_
        assert fitted
        score = getattr(fitted.scores, self.measure)
        self.done.append(Trial(chosen, score, time.monotonic() - start, not deadline.expired))
        result = "out of time" if deadline.expired else f"{self.measure} {score:.3f}"
        tried = " ".join(f"{name}={value}" for name, value in chosen.items()) or "untuned"
        self._progress.note(f"Trial {len(self.done)}: {result} ({tried})")
        return self.done[-1], classifier

    def noise(self, untuned: TextClassifier) -> float:
        """The gain that a trial needs where the validation rows are few: two standard errors."""
        assert untuned.result_
        split = untuned.result_.split
        return 0 if split.can_select else 1 / math.sqrt(len(split.validation))


def _check(
    examples: Examples, minutes: float, dev: Examples | None, recipe: Settings, names: list[str]
) -> None:
    import_extra("optuna", "tune")
    if not (isinstance(minutes, Real) and 0 < float(minutes) < math.inf):
        raise InputError(f"minutes must be a number above 0, but got {minutes!r}.")
    if not names:
        raise InputError("Every setting that tuning could change is fixed. Name fewer settings.")
    check_task(examples, dev, recipe, Progress(False))
    keys, every_row = text_keys(examples.texts), np.ones(len(examples), bool)
    held = validation_split(examples.labels, keys, recipe.dev_fraction, recipe.seed, every_row)
    if dev is None and not len(held):
        raise InputError(
            "Tuning needs validation rows (dev rows) to compare settings on, and there are none. "
            "Raise dev_fraction, add rows, or give a dev set."
        )
