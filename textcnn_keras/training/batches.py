"""Texts, tokenised once for a whole run, and the `tf.data` batches that are drawn from them."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from hashlib import blake2b

import numpy as np

from textcnn_keras.backend import tf
from textcnn_keras.config import Settings
from textcnn_keras.data.spool import Spool, in_chunks
from textcnn_keras.limits import MAX_GRAPH_TOKENS
from textcnn_keras.text.characters import UNSPACED, code_points
from textcnn_keras.text.tokenizer import Tokenizer, Tokens, length_buckets

SCORING_BATCH_TOKENS = 32_768
CHUNK_STEPS, CHUNK_NUMBERS = 256, 4_000_000  # about a second's work, and 16 MB
PROBE_TEXTS, PROBE_TOKENS = 1000, 60_000
BUCKETS = 10
SHORT_TEXT, SPAN = 64, 8  # in tokens

type TargetsOf = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Corpus:
    """Every text of a run: training, validation and transfer texts. A part is an array of rows."""

    def __init__(self, tokenizer: Tokenizer, classes: int) -> None:
        self._tokenizer, self._classes = tokenizer, classes
        self._spool, self._digest = Spool(), blake2b()
        self._parts: list[tuple[range, TargetsOf]] = []
        self.used_tokens = np.zeros(len(tokenizer), bool)
        first_characters = code_points("".join(token[0] for token in tokenizer.vocabulary))
        self.is_unspaced = tokenizer.characters.kinds[first_characters] == UNSPACED

    def add(self, texts: Iterable[str], targets_of: TargetsOf) -> np.ndarray:
        """The new rows. `targets_of` gives the targets and weights of some of these texts."""
        first = len(self._spool)
        for chunk in in_chunks(texts):
            tokens = self._tokenizer.encode(chunk)
            self.used_tokens[tokens.ids] = True
            self._spool.extend([ids.tobytes() for ids in tokens.split()])
            for array in tokens:
                self._digest.update(array.tobytes())
        self._parts.append((range(first, len(self._spool)), targets_of))
        return np.arange(first, len(self._spool))

    def add_scrambled(self, rows: np.ndarray, seed: int) -> np.ndarray:
        """New rows with no targets: a sample of `rows`, with their tokens shuffled among them."""
        rng, first = np.random.default_rng(seed), len(self._spool)
        sample = rng.permutation(rows)[:PROBE_TEXTS]
        sample = sample[: 1 + np.searchsorted(self.lengths(sample).cumsum(), PROBE_TOKENS)]
        ids, offsets = self.tokens(sample)
        scrambled = Tokens(ids[rng.permutation(len(ids))], offsets)
        self._spool.extend([text.tobytes() for text in scrambled.split()])
        return np.arange(first, len(self._spool))

    def lengths(self, rows: np.ndarray) -> np.ndarray:
        offsets = np.asarray(self._spool.offsets)
        return (offsets[rows + 1] - offsets[rows]) // np.int32().itemsize

    def unspaced_share(self, rows: np.ndarray) -> float:
        """Of the tokens in a sample of the rows."""
        ids = self.tokens(rows[:: len(rows) // PROBE_TEXTS + 1], SHORT_TEXT).ids
        return self.is_unspaced[ids].sum() / max(len(ids), 1)

    def tokens(self, rows: np.ndarray, max_tokens: int = MAX_GRAPH_TOKENS) -> Tokens:
        size = np.int32().itemsize
        texts = [self._spool[row][: size * max_tokens] for row in rows.tolist()]
        offsets = np.cumsum([0, *map(len, texts)]) // size
        return Tokens(np.frombuffer(b"".join(texts), np.int32), offsets)

    def targets(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        targets = np.empty((len(rows), self._classes), np.float32)
        weights = np.empty(len(rows), np.float32)
        for part, targets_of in self._parts:
            if (inside := (part.start <= rows) & (rows < part.stop)).any():
                targets[inside], weights[inside] = targets_of(rows[inside] - part.start)
        return targets, weights

    def fingerprint(self, rows: np.ndarray) -> bytes:
        digest = self._digest.copy()
        for some in np.split(rows, range(1024, len(rows), 1024)):
            for array in (some, *self.targets(some)):
                digest.update(array.tobytes())
        return digest.digest()

    def by_length(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """Positions in `rows`, in groups that are small even when padded."""
        most = max(SCORING_BATCH_TOKENS * 64 // max(self._classes, 64), 1)
        return length_buckets(self.lengths(rows), most)

    def validation_data(self, rows: np.ndarray) -> tf.data.Dataset:
        groups = [rows[group] for group in self.by_length(rows)]
        return self._dataset(len(groups), lambda at: (groups[at], self.tokens(groups[at])))

    def training_chunks(
        self, rows: np.ndarray, settings: Settings, current_epoch: Callable[[], int], bucketed: bool
    ) -> tf.data.Dataset:
        """Whole batches, many to an element. The seed and the epoch alone decide them, so a
        resumed run draws the same. `bucketed` gives a batch texts of like length."""
        size, longest = settings.batch_size, min(self.lengths(rows).max(), settings.max_tokens)
        chunk = size * int(
            np.clip(CHUNK_NUMBERS // (size * (longest + self._classes)), 1, CHUNK_STEPS)
        )
        order = lru_cache(1)(lambda e: np.random.default_rng([settings.seed, e]).permutation(rows))

        def draw(at: int) -> tuple[np.ndarray, Tokens]:
            epoch, start = current_epoch(), at * chunk
            chosen = order(epoch)[start : start + chunk]
            rng = np.random.default_rng([settings.seed, epoch, 1 + at])
            if bucketed:
                chosen = chosen[_bucketed(self.lengths(chosen), size, rng)]
            done = (epoch + (start + np.arange(len(chosen))) / len(rows)) / settings.epochs
            # The last steps read whole texts, or a label that hangs on one phrase is lost.
            fading = 1 - done**4
            tokens = self.tokens(chosen, settings.max_tokens)
            tokens = _span_dropout(tokens, settings.skimming * fading, rng)
            return chosen, _token_dropout(
                tokens, self.is_unspaced, settings.token_dropout * fading, rng
            )

        return self._dataset(math.ceil(len(rows) / chunk), draw)

    def _dataset(
        self, count: int, draw: Callable[[int], tuple[np.ndarray, Tokens]]
    ) -> tf.data.Dataset:
        """Token ids, targets and sample weights."""

        def arrays(at: int) -> tuple[np.ndarray, ...]:
            rows, tokens = draw(at)
            return tokens.padded(), *self.targets(rows)

        @tf.autograph.experimental.do_not_convert
        def tensors(at: tf.Tensor) -> tuple[tf.Tensor, ...]:
            found = tf.numpy_function(arrays, [at], [tf.int32, tf.float32, tf.float32])
            shapes = (None, None), (None, self._classes), (None,)
            return tuple(map(tf.ensure_shape, found, shapes, strict=True))

        options = tf.data.Options()
        options.autotune.enabled = False  # its threads would compete with the step's
        return tf.data.Dataset.range(count).map(tensors).with_options(options)


def _bucketed(lengths: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """An order in which each few batches share out their texts by length, to halve the padding."""
    order = np.arange(len(lengths))
    whole = order[: len(order) // size * size]
    by_length = np.lexsort((lengths[whole], whole // (size * BUCKETS)))
    order[whole] = rng.permutation(by_length.reshape(-1, size)).ravel()
    return order


def _span_dropout(tokens: Tokens, rates: np.ndarray, rng: np.random.Generator) -> Tokens:
    """Long texts without random spans, so that the filters learn more than the loudest cues."""
    lengths = np.diff(tokens.offsets)
    if not rates.any() or lengths.max() <= SHORT_TEXT:
        return tokens
    chances = np.maximum(1 - rates, SHORT_TEXT / lengths.clip(1)).repeat(lengths)
    kept = rng.random(len(chances) // SPAN + 1).repeat(SPAN)[: len(chances)] < chances
    return _only(tokens, kept)


def _token_dropout(
    tokens: Tokens, may_drop: np.ndarray, rates: np.ndarray, rng: np.random.Generator
) -> Tokens:
    """A token of an unspaced script is often part of a word, and too easy to learn by heart."""
    chances = may_drop[tokens.ids] * rates.repeat(np.diff(tokens.offsets))
    return _only(tokens, rng.random(len(chances)) >= chances) if chances.any() else tokens


def _only(tokens: Tokens, kept: np.ndarray) -> Tokens:
    return Tokens(tokens.ids[kept], np.append(0, kept.cumsum())[tokens.offsets])
