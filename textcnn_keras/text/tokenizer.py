"""Texts in, token ids out."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from textcnn_keras.kernels.native import Kernel, kernel
from textcnn_keras.limits import MAX_TEXT_CHARACTERS
from textcnn_keras.text.characters import (
    KIND_BITS,
    TABLE_SIZE,
    CharacterTable,
    as_text,
    code_points,
    unicode_table,
)
from textcnn_keras.text.texts import check_texts

SPECIAL_TOKENS = ["[PAD]", "[UNK]"]
PAD_ID, UNKNOWN_ID = 0, 1
INSIDE_WORD = "##"  # marks an entry that goes on from the middle of a word
MAX_UNIT = 64  # a longer word or run is cut, which bounds the work per character
WORK_ROWS, LEAST_ROOM = 5, 257  # the kernels' working space, which can count 256 classes of marks
FULL = -1  # their answer when they need more

_hash_entries = kernel("text.kernels.hash_entries")
_split_units = kernel("text.kernels.split_units")
_tokenize = kernel("text.kernels.tokenize")
_NO_SPANS = np.empty((0, 2), np.int64)


class Tokens(NamedTuple):
    """Texts laid end to end, with no padding: text i is `ids[offsets[i]:offsets[i + 1]]`."""

    ids: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[np.ndarray]) -> Tokens:
        return cls(np.concatenate(texts), np.cumsum([0, *map(len, texts)]))

    def split(self) -> list[np.ndarray]:
        return [self.ids[start:end] for start, end in pairwise(self.offsets.tolist())]

    def take(self, rows: np.ndarray) -> Tokens:
        return Tokens.of([self.ids[self.offsets[row] : self.offsets[row + 1]] for row in rows])

    def padded(self) -> np.ndarray:
        """[texts, longest], as the Keras graph takes them."""
        lengths = np.diff(self.offsets)
        ids = np.full((len(lengths), lengths.max(initial=1)), PAD_ID, np.int32)
        ids[np.arange(ids.shape[1]) < lengths[:, None]] = self.ids
        return ids


class Tokenizer:
    """Longest-match tokenizer. `vocabulary[id]` is a token, and starts with SPECIAL_TOKENS."""

    def __init__(self, vocabulary: list[str], characters: CharacterTable | None = None) -> None:
        self.vocabulary = vocabulary
        self.characters = characters or unicode_table()
        entries = vocabulary[len(SPECIAL_TOKENS) :]
        inside_word = np.array([entry.startswith(INSIDE_WORD) for entry in entries], bool)
        codes, lengths = _concatenated([entry.removeprefix(INSIDE_WORD) for entry in entries])
        slots = np.zeros((2 ** (3 * len(vocabulary)).bit_length(), 2), np.uint64)
        _hash_entries((codes, lengths, inside_word, slots))
        first_characters = codes[np.cumsum(lengths) - lengths]
        longest_from = np.ones(TABLE_SIZE, np.uint8)
        np.maximum.at(longest_from, first_characters, lengths.clip(max=MAX_UNIT).astype(np.uint8))
        self.longest = np.ones(2**KIND_BITS, np.int64)  # of each kind
        np.maximum.at(self.longest, self.characters.kinds[first_characters], lengths)
        self._tables = (*self.characters.arrays, self.characters.one_to_one, slots, longest_from)

    def __len__(self) -> int:
        return len(self.vocabulary)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tokenizer.from_json, (self.to_json(),)

    def encode(self, texts: Sequence[str]) -> Tokens:
        return _run(_tokenize, texts, (*self._tables, _NO_SPANS))

    def tokenize(self, texts: Sequence[str]) -> list[list[str]]:
        return [[self.vocabulary[i] for i in ids.tolist()] for ids in self.encode(texts).split()]

    def encode_with_spans(self, text: str) -> tuple[Tokens, np.ndarray]:
        """One text's tokens, and the [start, end) of each in the text as it was given."""
        spans = np.empty((len(self.encode([text]).ids), 2), np.int64)
        tokens = _run(_tokenize, [text], (*self._tables, spans))
        if "\u0307" in text:  # the dot that is dropped from an i belongs to that i's token
            spans[:, 1] += code_points(text + " ")[spans[:, 1]] == 0x307
        return tokens, spans

    def to_json(self) -> dict[str, Any]:
        return {
            "vocabulary": self.vocabulary,
            "folds": self.characters.folds,
            "kinds": self.characters.kind_runs,
            "combining_classes": self.characters.class_runs,
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Tokenizer:
        table = CharacterTable(saved["folds"], saved["kinds"], saved["combining_classes"])
        return cls(saved["vocabulary"], table)


def split_units(texts: Sequence[str], characters: CharacterTable | None = None) -> list[list[str]]:
    """Each text's folded words, unspaced runs and symbols: the tokenizer without a vocabulary."""
    codes, offsets = _run(_split_units, texts, (characters or unicode_table()).arrays)
    spaced = as_text(codes)
    return [spaced[start:end].split(" ")[:-1] for start, end in pairwise(offsets.tolist())]


def length_buckets(lengths: np.ndarray, tokens: int) -> Iterator[np.ndarray]:
    """Groups of rows that pad to about `tokens`, so that one long text does not pad all others."""
    waiting = np.argsort(-lengths, kind="stable")
    while len(waiting):
        rows, waiting = np.split(waiting, [1 + tokens // (1 + lengths[waiting[0]])])
        yield rows


def _run(split: Kernel, texts: Sequence[str], tables: tuple[np.ndarray, ...]) -> Tokens:
    """Folding can lengthen a text, so the kernel gets more room until it has enough."""
    codes, lengths = _concatenated(texts)
    longest = lengths.max() if len(lengths) > 1 else len(codes)
    offsets, growth = np.empty(len(lengths) + 1, np.int64), 2
    while True:
        work = np.empty((WORK_ROWS, growth * longest + LEAST_ROOM), np.uint64)
        output = np.empty(growth * len(codes), np.int32)
        if (count := split((codes, lengths, work, output, offsets, *tables))) != FULL:
            return Tokens(output[:count], offsets)
        growth *= 2


def _concatenated(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    try:
        joined = "".join(texts)
    except TypeError:
        check_texts(texts)
        raise
    if len(joined) > MAX_TEXT_CHARACTERS:
        check_texts(texts)
    return code_points(joined), np.fromiter(map(len, texts), np.int64, len(texts))
