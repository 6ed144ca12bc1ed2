"""Stratified splits that keep copies of a text on one side, and learnt texts out of validation."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from textcnn_keras.data.examples import Examples
from textcnn_keras.data.labels import Labels
from textcnn_keras.text.characters import normalize

MAX_VALIDATION_ROWS = 20_000  # more would slow each epoch and tell nothing new
MAX_VALIDATION_SCORES = 10_000_000  # rows times classes, which are held in memory
BITS_PER_TEXT = 16


def text_keys(texts: Sequence[str]) -> np.ndarray:
    """A hash of each text, equal for texts that differ only in case, spacing or Unicode form."""

    def key(text: str) -> int:
        plain = " ".join(normalize(text).split()).encode("utf-8", "surrogatepass")
        return int.from_bytes(blake2b(plain, digest_size=8).digest())

    return np.fromiter(map(key, texts), np.uint64, len(texts))


def bloom_filter(keys: np.ndarray) -> np.ndarray:
    """One bit for each key. About one other text in sixteen finds its bit set too, so a hit
    proves little about a text, and none can be read back."""
    bits = np.zeros(BITS_PER_TEXT * max(len(keys), 16), bool)
    bits[keys % len(bits)] = True
    return np.packbits(bits)


def seen_in(filters: Sequence[np.ndarray] | None, keys: np.ndarray) -> np.ndarray:
    """Which keys may be in any of the Bloom filters. Where those are unknown, all may."""
    seen = np.full(len(keys), filters is None)
    for packed in filters or ():
        seen |= np.unpackbits(packed).view(bool)[keys % (8 * len(packed))]
    return seen


def count_seen(filters: Sequence[np.ndarray]) -> int:
    """About how many keys the Bloom filters hold."""
    return sum(int(np.bitwise_count(packed).sum()) for packed in filters)


def most_validation_rows(labels: Labels) -> int:
    return MAX_VALIDATION_SCORES // len(labels.classes)


def validation_split(
    labels: Labels, keys: np.ndarray, fraction: float, seed: int, allowed: np.ndarray
) -> np.ndarray:
    """About `fraction` of the rows, from those `allowed`. Every class keeps a text for training."""
    if not (fraction and len(keys)):
        return np.arange(0)
    groups, sizes, strata = _shuffled_strata(labels, keys, seed)
    usable, chosen = np.bincount(groups, allowed) > 0, np.zeros(len(sizes), bool)
    totals = np.array([sizes[members].sum() for members in strata])
    # Where few rows are allowed, take as small a share of every class, to keep their proportions.
    shares = np.array([sizes[members] @ usable[members] for members in strata]) / totals
    if not allowed.all():
        fraction = min(fraction, np.quantile(shares.repeat(totals), 0.1) / 2)
    fraction = min(fraction, min(MAX_VALIDATION_ROWS, most_validation_rows(labels)) / len(keys))
    quota = 1e-6  # carried over, so that small classes take turns to give a row
    for members, total in zip(strata, totals, strict=True):
        quota += fraction * total
        members = members[usable[members] & (sizes[members] <= quota)][: len(members) - 1]
        taken = members[sizes[members].cumsum() <= quota]
        chosen[taken] = True
        quota = min(quota - sizes[taken].sum(), 1)
    return np.flatnonzero(chosen[groups])


def fold_numbers(examples: Examples, folds: int, seed: int) -> np.ndarray:
    """Which of `folds` parts each row belongs to."""
    groups, sizes, strata = _shuffled_strata(examples.labels, text_keys(examples.texts), seed)
    order = np.concatenate(strata)
    order = order[np.argsort(-sizes[order], kind="stable")]  # so that the folds' sizes stay alike
    numbers = np.empty(len(order), np.int32)
    numbers[order] = np.arange(len(order)) % folds
    return numbers[groups]


def _shuffled_strata(
    labels: Labels, keys: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Each row's group of copies, the groups' sizes, and each class's groups in random order."""
    _, first_rows, groups, sizes = np.unique(keys, True, True, True)
    # A multi-label row counts under its first label, and rows with none form a class.
    starts = labels.starts[first_rows]
    classes = np.where(
        labels.starts[first_rows + 1] > starts, np.append(labels.codes, 0)[starts], -1
    )
    order = np.random.default_rng(seed).permutation(len(classes))
    order = order[np.argsort(classes[order], kind="stable")]
    return groups, sizes, np.split(order, np.flatnonzero(np.diff(classes[order])) + 1)
