"""Training texts, tokenised once and drawn from in random order."""

import sys
from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from textcnn_keras.data.spool import Spool, in_chunks
from textcnn_keras.text.kernels import PAD_ID
from textcnn_keras.text.tokenizer import Tokenizer, Tokens, like_lengths

GROUP_TOKENS = 8192
SHORT_TEXT, STRETCH = 64, 8  # in tokens


class Batch(NamedTuple):
    rows: np.ndarray  # the distinct embedding rows that the batch uses, ascending from padding's
    tokens: Tokens  # whose ids index `rows`
    targets: np.ndarray  # [texts, classes]
    weights: np.ndarray  # [texts]


class Corpus:
    """`targets_of` gives the targets [rows, classes] and the weights of some rows."""

    def __init__(
        self,
        texts: Iterable[str],
        targets_of: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
        tokenizer: Tokenizer,
        max_tokens: int = sys.maxsize,
    ) -> None:
        self._spool, self._targets_of = Spool(), targets_of
        self.cut_texts = 0
        seen, digest = np.zeros(len(tokenizer), bool), blake2b()
        for chunk in in_chunks(texts):
            tokens = tokenizer.encode(chunk)
            self.cut_texts += int((np.diff(tokens.offsets) > max_tokens).sum())
            seen[tokens.ids] = True
            self._spool.extend([ids[:max_tokens].tobytes() for ids in tokens.split()])
            for array in tokens:
                digest.update(array.tobytes())
        for start in range(0, len(self), 1024):
            for array in targets_of(np.arange(start, min(start + 1024, len(self)))):
                digest.update(array.tobytes())
        self.seen_rows = np.flatnonzero(seen)  # of the embedding: no other can ever move
        self.fingerprint = digest.hexdigest()

    def __len__(self) -> int:
        return len(self._spool)

    def lengths(self) -> np.ndarray:
        return np.diff(self._spool.offsets) // np.int32().itemsize

    def by_length(self) -> Iterator[np.ndarray]:
        """All the texts, in groups that are small even when padded."""
        return like_lengths(self.lengths(), GROUP_TOKENS)

    def batch(self, texts: np.ndarray, skipped: float = 0, rng: Any = None) -> Batch:
        packed = [self._spool[text] for text in texts.tolist()]
        ids = np.frombuffer(b"".join(packed), np.int32)
        tokens = Tokens(ids, np.cumsum([0, *map(len, packed)]) // ids.itemsize)
        ids, offsets = _skimmed(tokens, skipped, rng) if skipped else tokens
        rows, places = np.unique(np.append(ids, PAD_ID), return_inverse=True)
        return Batch(rows, Tokens(places[:-1].astype(np.int32), offsets), *self._targets_of(texts))


def _skimmed(tokens: Tokens, skipped: float, rng: np.random.Generator) -> Tokens:
    """Long texts without random stretches, so that the filters learn more than the loudest cues."""
    lengths = np.diff(tokens.offsets)
    if lengths.max() <= SHORT_TEXT:
        return tokens
    chances = np.maximum(1 - skipped, SHORT_TEXT / lengths.clip(1)).repeat(lengths)
    kept = rng.random(len(chances) // STRETCH + 1).repeat(STRETCH)[: len(chances)] < chances
    return Tokens(tokens.ids[kept], np.append(0, kept.cumsum())[tokens.offsets])
