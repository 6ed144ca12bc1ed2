"""What is worth knowing about a data set before training on it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from textcnn_keras.data.examples import Examples
from textcnn_keras.data.labels import NUMBER, Labels, absent_from, label_key
from textcnn_keras.data.splits import text_keys

RARE_ROWS = 5
IMBALANCE = 10  # the largest class over the smallest
SHOWN = 3


@dataclass(frozen=True)
class HeldOutAudit:
    rows: int
    overlap: int  # test rows whose text is among the training rows
    unseen_labels: list[str]


@dataclass(frozen=True)
class Audit:
    rows: int
    labels: dict[str, int]
    multi_label: bool
    characters: dict[str, int]  # the lengths of the texts
    empty_texts: int
    duplicates: int  # rows that repeat an earlier text, whatever its case, spacing or Unicode form
    conflicts: int  # texts whose copies have different labels
    similar_labels: list[list[str]]
    test: HeldOutAudit | None
    warnings: list[str]


def audit(train: Examples, test: Examples | None = None) -> Audit:
    labels, counts = train.labels, train.labels.counts_by_name()
    lengths = np.fromiter((len(text.strip()) for text in train.texts), np.int32, len(train))
    quantiles = np.percentile(lengths, [0, 50, 95, 100]).round().astype(int).tolist()
    non_empty = np.flatnonzero(lengths)  # an empty text is missing, and not a copy of another
    keys, label_sets = text_keys(train.texts)[non_empty], _label_set_hashes(labels)
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    originals = non_empty[firsts][groups]
    conflicts = np.unique(originals[label_sets[non_empty] != label_sets[originals]])
    empty, duplicates = len(train) - len(non_empty), len(non_empty) - len(firsts)

    warnings = [*_balance_warnings(counts), *label_warnings(labels)]
    if empty:
        warnings.append(f"Empty texts: {empty:,}.")
    if duplicates:
        warnings.append(f"Rows that repeat an earlier text: {duplicates:,}.")
    if len(conflicts):
        texts = _first_few([train.texts[row][:40] for row in conflicts[: SHOWN + 1]])
        warnings.append(f"Texts whose copies have different labels: {len(conflicts):,} ({texts}).")
    held_out = None
    if test is not None:
        unseen = list(map(str, absent_from(labels.classes, test.labels.classes)))
        held_out = HeldOutAudit(len(test), int(np.isin(text_keys(test.texts), keys).sum()), unseen)
        if held_out.overlap:
            warnings.append(f"Test rows whose text is in the training data: {held_out.overlap:,}.")
        if unseen:
            warnings.append(f"Test labels not in the training data: {_first_few(unseen)}.")
    return Audit(
        rows=len(train),
        labels=counts,
        multi_label=labels.multi_label,
        characters=dict(zip(["min", "median", "p95", "max"], quantiles, strict=True)),
        empty_texts=empty,
        duplicates=duplicates,
        conflicts=len(conflicts),
        similar_labels=similar_labels(labels),
        test=held_out,
        warnings=warnings,
    )


def similar_labels(labels: Labels) -> list[list[str]]:
    """Groups of labels that differ only in case, width, spacing or a last full stop."""
    groups = defaultdict(list)
    for name in map(str, labels.classes):
        groups[re.sub(r"[ _]", "", label_key(name))].append(name)
    return [names for names in groups.values() if len(names) > 1]


def label_warnings(labels: Labels) -> list[str]:
    """Signs that the labels are not the ones that were meant."""
    warnings = [
        f"The labels {_first_few(names)} differ only in case, width or punctuation, and count as "
        "separate classes. If they are one, spell them alike."
        for names in similar_labels(labels)[:10]
    ]
    names = set(map(str, labels.classes))
    words = sorted(name for name in names if not NUMBER.fullmatch(name))
    is_word = np.isin(labels.classes.astype(str), words)
    if words and len(names) - len(words) > 1 and labels.counts()[is_word].mean() < RARE_ROWS:
        warnings.append(f"The labels are numbers, but for {_first_few(words)}. Check those rows.")
    for separator in ",;| ":
        lists = [
            name
            for name in sorted(names)
            if separator in name and all(part.strip() in names for part in name.split(separator))
        ]
        if lists:
            warnings.append(
                f"Labels such as {lists[0]!r} look like lists of other labels. "
                f"If a row can have several, pass --label-separator {separator!r}."
            )
    return warnings


def _balance_warnings(counts: dict[str, int]) -> list[str]:
    if len(counts) < 2:
        return ["There are fewer than two classes, and training needs two."]
    warnings = []
    smallest, *_, largest = sorted(counts, key=counts.__getitem__)
    if (ratio := counts[largest] / max(counts[smallest], 1)) >= IMBALANCE:
        warnings.append(f"Unbalanced: {largest!r} has {ratio:,.0f} times the rows of {smallest!r}.")
    if rare := [name for name, count in counts.items() if count < RARE_ROWS]:
        warnings.append(f"Classes with under {RARE_ROWS} rows: {len(rare):,} ({_first_few(rare)}).")
    return warnings


def _label_set_hashes(labels: Labels) -> np.ndarray:
    """A number for each row, equal for rows that have the same set of labels."""
    hashes = np.random.default_rng(0).integers(2**63, size=len(labels.classes), dtype=np.uint64)
    running = np.insert(np.cumsum(hashes[labels.codes]), 0, 0)
    return np.diff(running[labels.starts])


def _first_few(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:SHOWN])) + (", ..." if len(names) > SHOWN else "")
