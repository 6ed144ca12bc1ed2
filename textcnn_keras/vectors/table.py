"""Vocabulary entries with their vectors."""

from typing import NamedTuple

import numpy as np

from textcnn_keras.text.tokenizer import INSIDE_WORD, SPECIAL_TOKENS, UNKNOWN_ID, Tokenizer

SCALE = 0.12  # the standard deviation of the vectors that we make ourselves


class Vectors(NamedTuple):
    entries: list[str]  # the most frequent first
    table: np.ndarray  # [entries, dim]

    def rows_for(self, tokenizer: Tokenizer, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Each token's own vector, a blend of its pieces' or a random one; and which are random."""
        vocabulary = tokenizer.vocabulary
        shape = len(vocabulary), self.table.shape[1]
        rows = (np.random.default_rng(seed).random(shape, np.float32) - 0.5) / 2  # Kim's ±0.25
        rows[: len(SPECIAL_TOKENS)] = 0

        place = {entry: index for index, entry in enumerate(self.entries)}
        places = np.array([place.get(token, -1) for token in vocabulary])
        rows[places >= 0] = self.table[places[places >= 0]]

        is_random = places < 0
        missing = np.flatnonzero(is_random)[len(SPECIAL_TOKENS) :]
        spelled = [vocabulary[row].removeprefix(INSIDE_WORD) for row in missing]
        known = Tokenizer([*SPECIAL_TOKENS, *self.entries], tokenizer.characters)
        for row, pieces in zip(missing, known.encode(spelled).split(), strict=True):
            if UNKNOWN_ID not in pieces:
                rows[row] = self.table[pieces - len(SPECIAL_TOKENS)].sum(0) / np.sqrt(len(pieces))
                is_random[row] = False
        return rows, is_random


def standardised(table: np.ndarray) -> np.ndarray:
    centred = table - table.mean(axis=0)
    return (centred * (SCALE / (centred.std() or 1))).astype(np.float32)
