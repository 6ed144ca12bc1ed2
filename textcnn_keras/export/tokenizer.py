"""The tokenizer's rule in core TensorFlow ops. text/kernels.py states it and has it compiled.

As there, a stretch of text is looked up by a polynomial hash, so the graph makes no strings.
"""

import zlib

import numpy as np

from textcnn_keras.backend import tf
from textcnn_keras.export.graph_ops import ComputedAtLoad, positions, ranges, take
from textcnn_keras.text.characters import (
    CLASS_MASK,
    CODE_SHIFT,
    DOT,
    KIND_MASK,
    LETTER,
    SMALL_I,
    SPACE,
    SYMBOL,
    TABLE_SIZE,
)
from textcnn_keras.text.tokenizer import (
    INSIDE_WORD,
    MAX_UNIT,
    SPECIAL_TOKENS,
    UNKNOWN_ID,
    Tokenizer,
)

BASE, INSIDE_WORD_KEY = 0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F
# A match is its size and its id in one number, so the largest match is the longest.
ID_BITS = 24
NO_MATCH = 1 << ID_BITS | UNKNOWN_ID


class GraphTokenizer(tf.Module):
    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__()
        self._fold_starts, self._folded = map(_compressed, tokenizer.characters.arrays)
        self._longest = tokenizer.longest.astype(np.int32)
        self._matches = tf.lookup.StaticHashTable(_Entries(tokenizer.vocabulary), NO_MATCH)

    def __call__(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Text i has the tokens `ids[offsets[i]:offsets[i + 1]]`."""
        characters, text_starts = _order_marks(*self._fold(texts))
        ids, token_starts = self._match(characters, *_split(characters))
        return ids, tf.searchsorted(token_starts, text_starts)

    def _fold(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The packed characters of all texts, with a space before each, and where each starts."""
        text_starts, codes = _decoded(" " + texts)
        [starts], characters = tf.raw_ops.RaggedGather(
            params_nested_splits=[self._fold_starts.read()],
            params_dense_values=self._folded.read(),
            indices=tf.minimum(codes, TABLE_SIZE - 1),
            OUTPUT_RAGGED_RANK=1,
        )
        return characters, take(starts, text_starts)

    def _match(
        self, characters: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor, kinds: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The units' tokens, and where each starts."""
        hashes = _Hashes(tf.bitwise.right_shift(characters, CODE_SHIFT))
        is_entry = self._matches.lookup(hashes.of(starts, ends)) > NO_MATCH
        # Most units are one entry. In the others, find the longest match from every character.
        fronts, units = ranges(starts, tf.where(is_entry, starts + 1, ends))
        is_entry, ends, kinds = take(is_entry, units), take(ends, units), take(kinds, units)
        last_ends = tf.minimum(ends, fronts + take(self._longest, kinds))
        tried_ends, tried = ranges(tf.where(is_entry, last_ends, fronts + 1), last_ends + 1)
        is_first = fronts == take(starts, units)
        markers = take(tf.cast(~is_first & (kinds == LETTER), tf.int64) * INSIDE_WORD_KEY, tried)
        found = self._matches.lookup(hashes.of(take(fronts, tried), tried_ends) + markers)
        matches = tf.math.unsorted_segment_max(found, tried, tf.size(fronts))

        sizes = tf.where(is_entry, 1, tf.bitwise.right_shift(matches, ID_BITS))
        chosen = positions(_reached(is_first, sizes))
        return tf.bitwise.bitwise_and(take(matches, chosen), 2**ID_BITS - 1), take(fronts, chosen)


class _Hashes:
    """The hash of any stretch of `codes`. The sums and products wrap around at 64 bits."""

    def __init__(self, codes: tf.Tensor) -> None:
        codes, inverse = tf.cast(codes, tf.int64), np.uint64(pow(BASE, -1, 2**64)).view(np.int64)
        powers, self._inverses = (
            tf.math.cumprod(tf.fill(tf.shape(codes), np.int64(base))) for base in (BASE, inverse)
        )
        self._sums = tf.pad(tf.cumsum(codes * powers), [[1, 0]])

    def of(self, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        return (take(self._sums, ends) - take(self._sums, starts)) * take(self._inverses, starts)


class _Entries(tf.lookup.KeyValueTensorInitializer):
    """The file holds the vocabulary as text, and loading hashes it."""

    def __init__(self, vocabulary: list[str]) -> None:
        super().__init__(tf.zeros([0], tf.int64), tf.zeros([0], tf.int32))
        self._entries = vocabulary[len(SPECIAL_TOKENS) :]

    def initialize(self, table: tf.lookup.StaticHashTable) -> tf.Operation:
        entries = tf.constant(self._entries, tf.string)
        spelled = tf.strings.regex_replace(entries, f"^{INSIDE_WORD}", "")
        splits, codes = _decoded(spelled)
        keys = _Hashes(codes).of(splits[:-1], splits[1:])
        keys += tf.cast(spelled != entries, tf.int64) * INSIDE_WORD_KEY
        ids = tf.range(tf.size(entries)) + len(SPECIAL_TOKENS)
        matches = (splits[1:] - splits[:-1]) * 2**ID_BITS + ids
        return tf.raw_ops.LookupTableImportV2(
            table_handle=table.resource_handle, keys=keys, values=matches
        )


def _decoded(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Where each text starts, and the code points of all."""
    return tf.raw_ops.UnicodeDecode(input=texts, input_encoding="UTF-8", Tsplits=tf.int32)


def _compressed(table: np.ndarray) -> ComputedAtLoad:
    """Most numbers of the character table differ from the one before by the same step."""
    packed = zlib.compress(np.diff(table.astype(np.int32), prepend=0).astype("<i4").tobytes())
    return ComputedAtLoad(
        lambda: tf.cumsum(tf.io.decode_raw(tf.io.decode_compressed(packed, "ZLIB"), tf.int32)),
        tf.int32,
        [len(table)],
    )


def _order_marks(characters: tf.Tensor, text_starts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Sort each run of marks by combining class, and drop a dot above an i."""
    classes = tf.bitwise.bitwise_and(characters, CLASS_MASK)
    is_mark = classes > 0

    def ordered() -> tuple[tf.Tensor, tf.Tensor]:
        marks, runs = positions(is_mark), tf.cumsum(tf.cast(~is_mark, tf.int64))
        keys = take(runs, marks) * 2**CODE_SHIFT + tf.cast(take(classes, marks), tf.int64)
        in_order = take(characters, take(marks, tf.argsort(keys, stable=True)))
        moved = tf.tensor_scatter_nd_update(characters, marks[:, None], in_order)
        kept = positions((moved != DOT) | (tf.roll(moved, 1, 0) != SMALL_I))
        return take(moved, kept), tf.searchsorted(kept, text_starts)

    return tf.cond(tf.reduce_any(is_mark, 0), ordered, lambda: (characters, text_starts))


def _split(characters: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Each unit's start, end and kind."""
    kinds = tf.bitwise.bitwise_and(characters, KIND_MASK)
    before, after = (tf.pad(kinds, [sides], constant_values=SPACE) for sides in ([1, 0], [0, 1]))
    borders = (before != after) | (after == SYMBOL)
    run_starts, run_ends = (positions(borders & (side != SPACE)) for side in (after, before))
    starts, runs = ranges(run_starts, run_ends, MAX_UNIT)
    return starts, tf.minimum(starts + MAX_UNIT, take(run_ends, runs)), take(kinds, starts)


def _reached(is_first: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
    """The places that one comes to from the first ones, by going on from each by its size.

    Each round doubles the number of moves, so a unit of any length needs no loop in the graph.
    """
    count, reached = tf.size(sizes), tf.cast(is_first, tf.int32)
    following = (tf.range(count) + sizes) % count
    for _ in range((MAX_UNIT - 1).bit_length()):
        reached = tf.maximum(reached, tf.math.unsorted_segment_max(reached, following, count))
        following = take(following, following)
    return reached > 0
