"""What can be refused, or should be said, before any long work. Needs no TensorFlow."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from textcnn_keras.config import Settings
from textcnn_keras.data.audit import RARE_ROWS
from textcnn_keras.data.examples import Examples
from textcnn_keras.data.labels import Labels, absent_from, codes_in
from textcnn_keras.errors import InputError
from textcnn_keras.escapes import printable
from textcnn_keras.progress import Progress
from textcnn_keras.trained import Trained
from textcnn_keras.vectors.sources import kind_of


def check_task(
    examples: Examples, validation: Examples | None, settings: Settings, progress: Progress
) -> None:
    labels = examples.labels
    if len(labels.classes) < 2:
        raise InputError(
            f"Training needs at least two classes, but the labels hold {len(labels.classes)}: "
            f"{_listed(labels.classes)}. Check the label column, or add rows of another class."
        )
    if validation and validation.labels.multi_label and not labels.multi_label:
        raise InputError("The validation rows have lists of labels, but the training rows do not.")
    if validation and not len(validation.of_classes(labels.classes).labels.codes):
        raise InputError(
            f"The validation labels ({_listed(validation.labels.classes)}) share no name with the "
            f"training labels ({_listed(labels.classes)}). Spell them alike."
        )
    examples.weighted(class_weights(labels, settings))
    kind_of(settings.vectors)
    if len(rare := labels.classes[np.isin(labels.counts(), range(1, RARE_ROWS))]):
        progress.note(f"Rare classes, with under {RARE_ROWS} rows each: {_listed(rare)}.")


def check_abstention(
    examples: Examples, validation: Examples | None, settings: Settings, continues: bool
) -> None:
    """A continued model needs no validation rows, as it may keep its parent's threshold."""
    name, parts = settings.none_label, [part.labels for part in (examples, validation) if part]
    if len(others := examples.labels.without(name).classes) < min(2, len(examples.labels.classes)):
        raise InputError(
            f"Training needs two classes besides none_label, but has only {_listed(others)}. "
            "Drop none_label, so that its rows are a class."
        )
    if continues or not settings.abstains:
        return
    if not validation and not (settings.dev_fraction and len(examples)):
        raise InputError(
            "none_label and min_precision need validation rows (dev rows) to choose a threshold "
            "on. Give labelled rows and a dev_fraction above 0, or a dev set."
        )
    if name is not None and all(labels.without(name) is labels for labels in parts):
        raise InputError(
            f"none_label is {name!r}, but the labels are {_listed(examples.labels.classes)}. "
            "Spell it as the rows do. Without such rows, use min_precision."
        )


def check_unlabelled(
    examples: Examples,
    unlabelled: Sequence[str],
    descriptions: Mapping[Any, str],
    settings: Settings,
) -> None:
    if settings.preset == "kim" and (unlabelled or descriptions):
        raise InputError(
            "The preset 'kim' learns from labelled rows alone. Choose 'default' or 'best'."
        )
    if not len(examples) and not any(map(str.strip, unlabelled)):
        raise InputError(
            "With no labelled rows, training needs unlabelled texts that are not empty."
        )
    if not len(examples) and settings.vectors == "random" and settings.preset != "best":
        raise InputError("Random vectors know nothing of the labels' names. Choose vectors='auto'.")


def check_continuation(labels: Labels, parent: Trained, has_unlabelled: bool) -> None:
    if labels.multi_label != parent.multi_label:
        raise InputError(
            "A model cannot change between single-label and multi-label. Train afresh."
        )
    if labels.indicator and not parent.indicator:
        raise InputError("The saved model has named classes. Give the labels as lists of names.")
    if labels.indicator and len(labels.classes) < len(parent.classes):
        raise InputError(
            f"The saved model has {len(parent.classes)} classes. Give a column for each."
        )

    has_rows = labels.counts() > 0
    if unknown := absent_from(parent.classes, labels.classes[~has_rows]):
        raise InputError(
            f"A saved model learns new classes only from rows, and {_listed(unknown)} has none."
        )
    absent = absent_from(labels.classes[has_rows], parent.classes)
    if absent and not has_unlabelled:
        raise InputError(
            f"The new rows have no example of {_listed(absent)}, so the model would forget them. "
            "Add unlabelled texts of all kinds, or earlier rows with their labels spelt as before."
        )


def class_weights(labels: Labels, settings: Settings) -> np.ndarray:
    counts = labels.counts()
    if settings.class_weight == "balanced":
        return counts.clip(1).mean() / counts.clip(1)
    weights = np.ones(len(counts))
    given = {} if settings.class_weight == "none" else settings.class_weight
    for (name, weight), code in zip(given.items(), codes_in(labels.classes, given), strict=True):
        if code < 0:
            known = _listed(labels.classes)
            raise InputError(f"class_weight names {name}, but the labels are {known}.")
        weights[code] = weight
    return weights


def _listed(names: Sequence | np.ndarray) -> str:
    more = f" and {len(names) - 10} more" if len(names) > 10 else ""
    return ", ".join(map(printable, names[:10])) + more
