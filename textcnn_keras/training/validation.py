"""Which rows validate a run, and whether they are enough to choose by."""

from typing import NamedTuple

import numpy as np

from textcnn_keras.config import Settings
from textcnn_keras.data.examples import Examples
from textcnn_keras.data.splits import (
    bloom_filter,
    most_validation_rows,
    seen_in,
    text_keys,
    validation_split,
)
from textcnn_keras.progress import Progress
from textcnn_keras.trained import Trained

# Rows that can choose an epoch. Whoever brings their own has asked for that, so fewer will do.
ENOUGH_HELD_OUT, ENOUGH_GIVEN = 100, 30
ENOUGH_FOR_ANY_CLASSES = 500


class Split(NamedTuple):
    train: Examples
    validation: Examples  # may be empty
    can_select: bool  # whether it is large enough to choose an epoch or a model
    train_keys: np.ndarray
    validation_keys: np.ndarray


def split(
    examples: Examples,
    given: Examples | None,
    settings: Settings,
    parent: Trained | None,
    progress: Progress,
) -> Split:
    """No validation row is one that `parent` or any of its ancestors has trained on."""
    keys, filters = text_keys(examples.texts), parent.seen_texts if parent else ()
    if given is None:
        source, source_keys, enough = examples, keys, ENOUGH_HELD_OUT
        unseen = ~seen_in(filters, keys)
        held = validation_split(examples.labels, keys, settings.dev_fraction, settings.seed, unseen)
    else:
        source = given.at_most(most_validation_rows(examples.labels), settings.seed)
        source_keys, enough = text_keys(source.texts), ENOUGH_GIVEN
        held = np.flatnonzero(~seen_in(filters, source_keys))
    if parent and len(held) < ENOUGH_GIVEN:
        held = held[:0]
    kept = np.setdiff1d(np.arange(len(examples)), held if given is None else held[:0])
    enough = max(enough, min(2 * len(examples.labels.classes), ENOUGH_FOR_ANY_CLASSES))

    note = f"Training on {len(kept):,} rows, with {len(held):,} more for validation."
    if filters is None:
        note += " The saved model cannot tell which rows it has learnt, so none can score it."
    elif parent and (given or settings.dev_fraction):
        note += " Only rows that the saved model has not learnt can score it."
    if 0 < len(held) < enough:
        note += " Those are too few to choose an epoch, and give only a rough score."
    progress.note(note)
    parts = examples.take(kept), source.take(held)
    return Split(*parts, len(held) >= enough, keys[kept], source_keys[held])


def seen_texts(parent: Trained | None, keys: np.ndarray) -> tuple[np.ndarray, ...] | None:
    """What a model that has trained on `keys` hands down."""
    filters = parent.seen_texts if parent else ()
    return None if filters is None else (*filters, bloom_filter(keys[~seen_in(filters, keys)]))
