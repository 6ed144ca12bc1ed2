"""Chooses the vocabulary from the training texts and the entries that have vectors.

The vocabulary ships with the model, so the training texts add only single characters and strings
that several of them share outside identifiers.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
import regex

from textcnn_keras.text.characters import (
    LETTER,
    UNSPACED,
    UNSPACED_SCRIPTS,
    CharacterTable,
    unicode_table,
)
from textcnn_keras.text.tokenizer import (
    INSIDE_WORD,
    SPECIAL_TOKENS,
    UNKNOWN_ID,
    Tokenizer,
    split_units,
)

MAX_COUNTED_UNITS = 600_000  # past this the rarest are forgotten, which bounds memory
MIN_TEXTS = 5
MIN_AFFIX_WORDS = 3
MAX_AFFIX = 7

_SPACED = rf"[^\s{UNSPACED_SCRIPTS}]"
_IDENTIFIER = regex.compile(
    r"(?<!\S)[^\s@]*+@\S*"  # an e-mail address or a handle
    r"|://\S*"  # a URL
    rf"|(?<!{_SPACED})[^\s\p{{N}}{UNSPACED_SCRIPTS}]*+\p{{N}}{_SPACED}*"  # a number or a code
    r"|\p{N}"  # a digit of an unspaced script
)
_MAY_HOLD_IDENTIFIER = regex.compile(r"[@/\p{N}]")  # many times quicker to search for


def count_units(
    chunks: Iterable[Sequence[str]], table: CharacterTable | None = None
) -> Counter[str]:
    counts: Counter[str] = Counter()
    for texts in chunks:
        counts.update(chain.from_iterable(split_units(texts, table)))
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


def looks_like_identifier(entry: str) -> bool:
    """For the entries of a vector file, whose texts are not at hand."""
    return len(entry.removeprefix(INSIDE_WORD)) > 3 and bool(regex.search(r"\p{N}", entry))


def choose_vocabulary(
    chunks: Iterable[Sequence[str]],
    units: Counter[str],
    known: Sequence[str],
    size: int,
    candidates: Sequence[str] = (),
    table: CharacterTable | None = None,
) -> list[str]:
    """At most `size` entries: those that the texts use most, then the first of `known`.

    `units` is the count of `chunks`. `known` entries are public, while `candidates` are taken only
    if the texts share them.
    """
    public = Tokenizer([*SPECIAL_TOKENS, *known], table)
    characters = _characters(units, public.characters)
    # Sorted, because entries in the order of their first use would spell the texts.
    entries = list(dict.fromkeys([*public.vocabulary, *sorted(characters)]))
    longer = {*candidates, *_longer_entries(units, public)}
    proposed = Tokenizer([*entries, *sorted(longer.difference(entries))], table)
    entries += _shared_entries(chunks, proposed, first_id=len(entries))

    uses = count_tokens(units, Tokenizer(entries, table))
    # A character counts wherever it occurs, as it is the last resort for any unseen word.
    uses = np.maximum(uses, [characters[entry] for entry in entries])
    uses[: len(SPECIAL_TOKENS)] = uses.max()
    return [entries[index] for index in np.argsort(-uses, kind="stable")[:size]]


def _shared_entries(
    chunks: Iterable[Sequence[str]], tokenizer: Tokenizer, first_id: int
) -> list[str]:
    """The entries from `first_id` on that MIN_TEXTS distinct texts use outside identifiers."""
    rare = set(range(first_id, len(tokenizer)))
    users: dict[int, set[int]] = defaultdict(set)
    for texts in chunks:
        for ids in tokenizer.encode(list(map(_without_identifiers, texts))).split():
            # Texts with the same tokens are copies, even if they quote different order numbers.
            text = hash(ids.tobytes())
            for token in rare.intersection(ids.tolist()):
                users[token].add(text)
                if len(users[token]) == MIN_TEXTS:
                    rare.remove(token)
    return [tokenizer.vocabulary[token] for token in sorted(users.keys() - rare)]


def _without_identifiers(text: str) -> str:
    text = unicodedata.normalize("NFKD", text)  # ＠ is @
    return _IDENTIFIER.sub(" ", text) if _MAY_HOLD_IDENTIFIER.search(text) else text


def _characters(units: Counter[str], table: CharacterTable) -> Counter[str]:
    counts: Counter[str] = Counter()
    for unit, count in units.items():
        for character in unit:
            counts[character] += count
    letters = {INSIDE_WORD + c: count for c, count in counts.items() if table.kind(c) == LETTER}
    return counts + Counter(letters)


def _longer_entries(units: Counter[str], known: Tokenizer) -> list[str]:
    """Words that `known` spells badly, their common affixes, and common unspaced pairs."""
    kind = known.characters.kind
    words = [unit for unit in units if kind(unit[0]) == LETTER]
    missing = [
        word
        for word, pieces in zip(words, known.encode(words).split(), strict=True)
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
    return [
        *(word for word in missing if units[word] >= MIN_TEXTS),
        *(affix for affix, count in affixes.items() if count >= MIN_AFFIX_WORDS),
        *(pair for pair, count in pairs.items() if count >= MIN_TEXTS),
    ]
