"""The tokenizer's rule as compiled loops. export/tokenizer.py has it in TensorFlow ops.

1. Fold each character by the table, put marks in canonical order, and drop a dot above an i.
2. Cut the result into units: a word, a run of an unspaced script, or one symbol.
3. Within a unit, take the longest vocabulary entry, again and again.

Entries are looked up by a 64-bit polynomial hash. With the hash of every prefix of the text at
hand, the hash of any stretch of it takes one multiplication.

`work` holds one text at a time. A kernel that runs out of room returns FULL.
"""

from typing import Any

import numpy as np

from textcnn_keras.kernels.jit import subroutine
from textcnn_keras.text.characters import (
    CLASS_MASK,
    CODE_SHIFT,
    DOT,
    KIND_BITS,
    KIND_MASK,
    LETTER,
    SMALL_I,
    SPACE,
    SYMBOL,
    TABLE_SIZE,
)
from textcnn_keras.text.tokenizer import FULL, MAX_UNIT, UNKNOWN_ID, WORK_ROWS

_BASE = np.uint64(0x9E3779B97F4A7C15)
_POWERS = np.cumprod(np.array([1] + [_BASE] * MAX_UNIT, np.uint64))
_INSIDE_WORD = np.uint64(0xC2B2AE3D27D4EB4F)  # sets "##ing" apart from "ing"
_CHARACTERS, _ORIGINS, _HASHES, _UNIT_STARTS, _UNIT_ENDS = range(WORK_ROWS)
_BLANK = ord(" ")
_ZERO, _ONE = np.uint64(0), np.uint64(1)  # unsigned indices spare Numba a check for negative ones


@subroutine
def _fold_one_to_one(codes: np.ndarray, one_to_one: np.ndarray, work: np.ndarray) -> bool:
    """Step 1 for the usual text, with no marks and a fold of the same length. Was it such?"""
    characters, seen = work[_CHARACTERS], _ZERO
    for place in range(len(codes)):
        characters[place] = one_to_one[np.uint64(min(codes[place], TABLE_SIZE - 1))]
        seen |= characters[place]
    return not seen & CLASS_MASK


@subroutine
def _fold(codes: np.ndarray, starts: np.ndarray, folded: np.ndarray, work: np.ndarray) -> Any:
    """Step 1 for any text. Writes the characters and where each came from, and counts them."""
    characters, origins = work[_CHARACTERS], work[_ORIGINS]
    size = seen = _ZERO
    for origin in range(len(codes)):
        row = np.uint64(min(codes[origin], TABLE_SIZE - 1))
        place, last = np.uint64(starts[row]), np.uint64(starts[row + _ONE])
        while place < last:
            if size + _ONE == np.uint64(len(characters)):
                return FULL
            characters[size], origins[size] = folded[place], origin
            seen |= folded[place]
            size += _ONE
            place += _ONE
    return _order_marks(np.int64(size), work) if seen & CLASS_MASK else np.int64(size)


@subroutine
def _order_marks(size: int, work: np.ndarray) -> Any:
    """Marks trade places but their origins do not, so the tokens' spans stay in order."""
    characters, origins = work[_CHARACTERS], work[_ORIGINS]
    marks, places = work[_UNIT_STARTS], work[_UNIT_ENDS]  # which are free until step 2
    end = 0
    while end < size:
        start, previous, ordered = end, 0, True
        while end < size and characters[end] & CLASS_MASK:
            ordered &= previous <= _combining_class(characters[end])
            previous, marks[end] = _combining_class(characters[end]), characters[end]
            end += 1
        if not ordered:  # a counting sort, since a run of marks can be of any length
            for key in range(257):
                places[key] = 0
            for mark in marks[start:end]:
                places[_combining_class(mark) + 1] += _ONE
            for key in range(256):
                places[key + 1] += places[key]
            for mark in marks[start:end]:
                characters[np.uint64(start) + places[_combining_class(mark)]] = mark
                places[_combining_class(mark)] += _ONE
        end += 1
    kept, before = 0, _ZERO
    for place in range(size):
        characters[kept], origins[kept] = characters[place], origins[place]
        kept += (characters[place] != DOT) | (before != SMALL_I)
        before = characters[place]
    return kept


@subroutine
def _combining_class(character: np.uint64) -> Any:
    return (np.int64(character) & CLASS_MASK) >> KIND_BITS


@subroutine
def _cut(size: int, work: np.ndarray) -> Any:
    """Step 2, but for the limit of MAX_UNIT. Writes the prefix hashes too, and counts the units."""
    characters, hashes = work[_CHARACTERS], work[_HASHES]
    starts, ends = work[_UNIT_STARTS], work[_UNIT_ENDS]
    started = ended = running_hash = hashes[0] = _ZERO
    previous_kind = SPACE
    for place in range(size):
        # No branches: word ends are too irregular for the processor to predict.
        character = characters[place]
        kind = character & KIND_MASK
        boundary = (kind != previous_kind) | (kind == SYMBOL)
        starts[started] = ends[ended] = place
        started += np.uint64(boundary & (kind != SPACE))
        ended += np.uint64(boundary & (previous_kind != SPACE))
        running_hash = running_hash * _BASE + np.uint64(character >> CODE_SHIFT)
        hashes[place + 1], previous_kind = running_hash, kind
    ends[ended] = size
    return np.int64(started)


@subroutine
def split_units(
    codes: np.ndarray,
    lengths: np.ndarray,
    work: np.ndarray,
    spaced: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    folded: np.ndarray,
) -> Any:
    """Steps 1 and 2. Text i's units, each with a space after it, go to `spaced[offsets[i]:]`."""
    characters, unit_starts, unit_ends = work[_CHARACTERS], work[_UNIT_STARTS], work[_UNIT_ENDS]
    read = count = offsets[0] = 0
    for text in range(len(lengths)):
        size = _fold(codes[read : read + lengths[text]], starts, folded, work)
        if size == FULL or count + 2 * size > len(spaced):
            return FULL
        for unit in range(_cut(size, work)):
            start, end = np.int64(unit_starts[unit]), np.int64(unit_ends[unit])
            for place in range(start, end):
                spaced[count], spaced[count + 1] = characters[place] >> CODE_SHIFT, _BLANK
                count += 2 if place + 1 == end or (place + 1 - start) % MAX_UNIT == 0 else 1
        read, offsets[text + 1] = read + lengths[text], count
    return count


@subroutine
def _find_slot(entries: np.ndarray, key: np.uint64) -> np.uint64:
    """The slot that holds `key`, or the empty one where it would go."""
    mask = np.uint64(len(entries) - 1)
    slot = (key * _BASE >> np.uint64(32)) & mask
    while entries[slot, 0] != key and entries[slot, 0] != 0:
        slot = (slot + _ONE) & mask
    return slot


@subroutine
def hash_entries(
    codes: np.ndarray, lengths: np.ndarray, inside_word: np.ndarray, entries: np.ndarray
) -> Any:
    """Fill the open-addressing table `entries` with a (key, id) pair for each vocabulary entry."""
    end = 0
    for index in range(len(lengths)):
        key = np.uint64(0)
        for code in codes[end : end + lengths[index]]:
            key = key * _BASE + np.uint64(code)
        end += lengths[index]
        key += _INSIDE_WORD * np.uint64(inside_word[index])
        slot = _find_slot(entries, key)
        entries[slot, 0], entries[slot, 1] = key, UNKNOWN_ID + 1 + index
    return 0


@subroutine
def tokenize(
    codes: np.ndarray,
    lengths: np.ndarray,
    work: np.ndarray,
    ids: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    folded: np.ndarray,
    one_to_one: np.ndarray,
    entries: np.ndarray,
    longest: np.ndarray,
    spans: np.ndarray,
) -> Any:
    """All three steps, for texts of `lengths` laid end to end in `codes`.

    Text i's tokens go to `ids[offsets[i]:offsets[i + 1]]`. `longest` is the longest entry that
    starts with each code point. `spans`, unless it is empty, receives each token's start and end.
    """
    read, count, offsets[0] = 0, _ZERO, 0
    for text in range(len(lengths)):
        given = codes[read : read + lengths[text]]
        size = len(given)
        if len(spans) or not _fold_one_to_one(given, one_to_one, work):
            size = _fold(given, starts, folded, work)
        if size == FULL or np.int64(count) + size > len(ids):
            return FULL
        for unit in range(_cut(size, work)):
            start, end = work[_UNIT_STARTS, unit], work[_UNIT_ENDS, unit]
            kind = work[_CHARACTERS, start] & KIND_MASK
            while start < end:
                limit, marker = min(end, start + np.uint64(MAX_UNIT)), _ZERO
                while start < limit:
                    first = np.uint64(work[_CHARACTERS, start] >> CODE_SHIFT)
                    most = min(limit - start, np.uint64(longest[first]))
                    ids[count], length = _match(entries, work[_HASHES], start, most, marker)
                    if len(spans):
                        spans[count, 0] = work[_ORIGINS, start]
                        spans[count, 1] = work[_ORIGINS, start + length - _ONE] + _ONE
                    count, start = count + _ONE, start + length
                    marker = _INSIDE_WORD if kind == LETTER else marker
        read, offsets[text + 1] = read + lengths[text], count
    return np.int64(count)


@subroutine
def _match(
    entries: np.ndarray, hashes: np.ndarray, start: np.uint64, length: np.uint64, marker: np.uint64
) -> tuple[Any, Any]:
    """Step 3: the id and length of the longest entry at `start`, of at most `length`."""
    while length:
        key = hashes[start + length] - hashes[start] * _POWERS[length] + marker
        token = entries[_find_slot(entries, key), 1]
        if token:
            return token, length
        length -= _ONE
    return np.uint64(UNKNOWN_ID), _ONE
