"""What can be refused, or should be said, before any long work. Needs no TensorFlow."""

from collections.abc import Sequence

import numpy as np

from textcnn_keras.config import Settings
from textcnn_keras.data.examples import Examples
from textcnn_keras.data.labels import Labels
from textcnn_keras.errors import InputError
from textcnn_keras.progress import Progress
from textcnn_keras.trained import Trained
from textcnn_keras.vectors.sources import kind_of

RARE_CLASS_ROWS = 5


def check_task(
    examples: Examples, dev: Examples | None, settings: Settings, progress: Progress
) -> None:
    labels = examples.labels
    if len(labels.classes) < 2:
        raise InputError(
            f"Training needs at least two classes, but the labels hold {len(labels.classes)}: "
            f"{_listed(labels.classes)}. Check the label column, or add rows of another class."
        )
    if dev and dev.labels.multi_label and not labels.multi_label:
        raise InputError("The dev rows have lists of labels, but the training rows have one each.")
    if dev and not set(map(str, dev.labels.classes)) & set(map(str, labels.classes)):
        raise InputError(
            f"The dev labels ({_listed(dev.labels.classes)}) share no name with the training "
            f"labels ({_listed(labels.classes)}). Spell them alike."
        )
    class_weights(labels, settings)
    kind_of(settings.vectors)
    if len(rare := labels.classes[labels.counts() < RARE_CLASS_ROWS]):
        progress.note(f"Rare classes, with under {RARE_CLASS_ROWS} rows each: {_listed(rare)}.")


def check_continuation(labels: Labels, earlier: Trained) -> None:
    if labels.multi_label != earlier.multi_label:
        raise InputError(
            "A model cannot change between single-label and multi-label. Train afresh."
        )
    if absent := [name for name in earlier.classes.tolist() if name not in set(labels.classes)]:
        raise InputError(
            f"The new rows have no example of {_listed(absent)}, so the model would forget them. "
            "Add some of the earlier rows, with their labels spelt as before."
        )


def class_weights(labels: Labels, settings: Settings) -> np.ndarray:
    counts, names = labels.counts(), labels.classes.astype(str).tolist()
    if settings.class_weight == "balanced":
        return counts.mean() / counts.clip(1)
    given = {} if settings.class_weight == "none" else settings.class_weight
    if unknown := [name for name in given if name not in names]:
        raise InputError(
            f"class_weight names {_listed(unknown)}, but the labels are {_listed(names)}."
        )
    return np.array([given.get(name, 1.0) for name in names])


def _listed(names: Sequence | np.ndarray, most: int = 10) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more
