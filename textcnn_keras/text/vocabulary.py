"""Chooses the vocabulary from the training texts and the entries that have vectors."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from textcnn_keras.text.characters import LETTER, UNSPACED, unicode_table
from textcnn_keras.text.kernels import UNKNOWN_ID
from textcnn_keras.text.tokenizer import INSIDE_WORD, SPECIAL_TOKENS, Tokenizer, split_units

MAX_COUNTED_UNITS = 600_000  # past this the rarest are forgotten, which bounds memory
MIN_PAIR_COUNT = 5
MIN_AFFIX_WORDS = 10
MAX_AFFIX = 7


def count_units(chunks: Iterable[Sequence[str]]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for texts in chunks:
        counts.update(chain.from_iterable(split_units(texts)))
        if len(counts) > MAX_COUNTED_UNITS:
            counts = Counter(dict(counts.most_common(MAX_COUNTED_UNITS // 2)))
    return counts


def count_tokens(units: Counter[str], tokenizer: Tokenizer) -> np.ndarray:
    """How often each id occurs in the texts that `units` counted."""
    ids, offsets = tokenizer.encode(list(units))
    return np.bincount(ids, np.repeat(list(units.values()), np.diff(offsets)), len(tokenizer))


def as_entries(words: Sequence[str], inside_word: Iterable[bool]) -> list[str | None]:
    """Other vocabularies' words in our spelling. None stands for one that we could never match."""
    kind = unicode_table().kind
    return [
        INSIDE_WORD * (inside and kind(units[0][0]) == LETTER) + units[0]
        if len(units) == 1
        else None
        for units, inside in zip(split_units(words), inside_word, strict=False)
    ]


def choose_vocabulary(units: Counter[str], known: Sequence[str], size: int) -> list[str]:
    """At most `size` entries: those that `units` need, then the first of `known`."""
    characters = _characters(units)
    candidates = list(dict.fromkeys([*known, *characters, *_longer_entries(units, known)]))
    uses = count_tokens(units, Tokenizer([*SPECIAL_TOKENS, *candidates]))[len(SPECIAL_TOKENS) :]
    # A character counts wherever it occurs, as it is the last resort for any unseen word.
    uses = np.maximum(uses, [characters[entry] for entry in candidates])
    ranked = np.argsort(-uses, kind="stable")
    kept = ranked[(uses[ranked] > 0) | (ranked < len(known))]
    return [*SPECIAL_TOKENS, *(candidates[index] for index in kept)][:size]


def _characters(units: Counter[str]) -> Counter[str]:
    kind = unicode_table().kind
    counts: Counter[str] = Counter()
    for unit, count in units.items():
        for character in unit:
            counts[character] += count
    letters = {INSIDE_WORD + c: count for c, count in counts.items() if kind(c) == LETTER}
    return counts + Counter(letters)


def _longer_entries(units: Counter[str], known: Sequence[str]) -> list[str]:
    """Words that `known` spells badly, their common affixes, and common unspaced pairs."""
    kind = unicode_table().kind
    words = [unit for unit in units if kind(unit[0]) == LETTER]
    spellings = Tokenizer([*SPECIAL_TOKENS, *known]).encode(words).split()
    missing = [
        word
        for word, pieces in zip(words, spellings, strict=True)
        if UNKNOWN_ID in pieces or (len(pieces) > 2 and 2 * len(pieces) > len(word))
    ]
    affixes = Counter(
        affix
        for word in missing
        for size in range(2, min(len(word) - 1, MAX_AFFIX + 1))
        for affix in (word[: size + 1], INSIDE_WORD + word[-size:])
    )
    pairs: Counter[str] = Counter()
    for run, count in units.items():
        if kind(run[0]) == UNSPACED:
            for start in range(len(run) - 1):
                pairs[run[start : start + 2]] += count
    # In a large corpus, words seen once are left to the affixes, which so get their training.
    least = 2 if units.total() > 2000 else 1
    return [
        *(word for word in missing if units[word] >= least),
        *(affix for affix, count in affixes.items() if count >= MIN_AFFIX_WORDS),
        *(pair for pair, count in pairs.items() if count >= MIN_PAIR_COUNT),
    ]
