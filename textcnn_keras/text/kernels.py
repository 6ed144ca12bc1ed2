"""The tokenizer's rule as compiled loops. export/tokenizer.py has it in TensorFlow ops.

1. Fold each character by the table, put marks in canonical order, and drop a dot above an i.
2. Cut the result into units: a word, a run of an unspaced script, or one symbol.
3. Within a unit, take the longest vocabulary entry, again and again.

Entries are looked up by a 64-bit polynomial hash. With the hash of every prefix of the text at
hand, the hash of any stretch of it takes one multiplication.

`work` is four rows of working space for one text. A kernel that runs out of room returns FULL.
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
from textcnn_keras.text.tokenizer import FULL, MAX_UNIT, UNKNOWN_ID

_BASE = np.uint64(0x9E3779B97F4A7C15)
_POWERS = np.cumprod(np.array([1] + [_BASE] * MAX_UNIT, np.uint64))
_INSIDE_WORD = np.uint64(0xC2B2AE3D27D4EB4F)  # sets "##ing" apart from "ing"
_ZERO, _ONE = np.uint64(0), np.uint64(1)  # unsigned indices spare Numba a check for negative ones


@subroutine
def _fold(codes: np.ndarray, starts: np.ndarray, folded: np.ndarray, work: np.ndarray) -> Any:
    """Step 1. Writes the characters, and where each came from. Returns how many there are."""
    characters, origins = work[0], work[1]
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
    characters, origins, marks, places = work[0], work[1], work[2], work[3]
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
    """Step 2. Drops the spaces, and writes the prefix hashes and where each unit starts."""
    characters, origins, hashes, unit_starts = work[0], work[1], work[2], work[3]
    written = units = running_hash = hashes[0] = _ZERO
    previous_kind, unit_size = SPACE, 0
    for cursor in range(size):
        # No branches: word ends are too irregular for the processor to predict.
        character = characters[cursor]
        kind = character & KIND_MASK
        begins = (kind != previous_kind) | (kind == SYMBOL) | (unit_size == MAX_UNIT)
        kept = np.uint64(kind != SPACE)
        characters[written], origins[written] = character, origins[cursor]
        unit_starts[units] = written
        extended = running_hash * _BASE + np.uint64(character >> CODE_SHIFT)
        running_hash = extended if kept else running_hash
        hashes[written + _ONE] = extended
        units += np.uint64(begins) & kept
        written += kept
        previous_kind, unit_size = kind, 1 if begins else unit_size + 1
    unit_starts[units] = written
    return np.int64(units)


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
    characters, unit_starts = work[0], work[3]
    read = count = offsets[0] = 0
    for text in range(len(lengths)):
        size = _fold(codes[read : read + lengths[text]], starts, folded, work)
        if size == FULL or count + 2 * size > len(spaced):
            return FULL
        for unit in range(_cut(size, work)):
            for place in range(unit_starts[unit], unit_starts[unit + 1]):
                spaced[count] = characters[place] >> CODE_SHIFT
                count += 1
            spaced[count] = 32
            count += 1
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
    entries: np.ndarray,
    longest: np.ndarray,
    spans: np.ndarray,
) -> Any:
    """All three steps, for texts of `lengths` laid end to end in `codes`.

    Text i's tokens go to `ids[offsets[i]:offsets[i + 1]]`. `longest` is the longest entry of
    each kind. `spans`, unless it is empty, receives each token's start and end in its text.
    """
    characters, origins, hashes, unit_starts = work[0], work[1], work[2], work[3]
    read, count, offsets[0] = 0, _ZERO, 0
    for text in range(len(lengths)):
        size = _fold(codes[read : read + lengths[text]], starts, folded, work)
        if size == FULL or np.int64(count) + size > len(ids):
            return FULL
        for unit in range(_cut(size, work)):
            start, end = unit_starts[unit], unit_starts[unit + 1]
            kind, marker = characters[start] & KIND_MASK, _ZERO
            while start < end:
                length = min(end - start, np.uint64(longest[kind]))
                while True:
                    key = hashes[start + length] - hashes[start] * _POWERS[length] + marker
                    token = entries[_find_slot(entries, key), 1]
                    if token != 0 or length == 1:
                        break
                    length -= _ONE
                ids[count] = token if token else UNKNOWN_ID
                if len(spans):
                    spans[count, 0] = origins[start]
                    spans[count, 1] = origins[start + length - _ONE] + _ONE
                count += _ONE
                start += length
                marker = _INSIDE_WORD if kind == LETTER else marker
        read, offsets[text + 1] = read + lengths[text], count
    return np.int64(count)
