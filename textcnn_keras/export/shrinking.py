"""A smaller model from a trained one: fewer tokens, fewer dimensions, a shorter character table.

Every choice follows from the weights alone, so rows that are scored afterwards stay unseen.
"""

import unicodedata
from bisect import bisect_right
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from textcnn_keras.export.probing import sensitivity
from textcnn_keras.text.characters import SPACE, CharacterTable
from textcnn_keras.text.tokenizer import INSIDE_WORD, SPECIAL_TOKENS, Tokenizer
from textcnn_keras.trained import Trained

TOKENS_PER_DIMENSION = 200  # best at 0.5 MB and at 2 MB, on English and Chinese validation rows
FEWEST_DIMENSIONS = 8
UNSEEN_SHARE = 0.25  # of a token that training never met, beside one of its rank that it did


class Cut(NamedTuple):
    tokens: int
    dim: int


class Shrinker:
    def __init__(self, model: Trained) -> None:
        self.model, self.shares = _most_used_first(model)
        kernels = [self.model.weights[name][index] for name, index in embedding_kernels(model)]
        taps = np.hstack([np.moveaxis(k, -2, 0).reshape(k.shape[-2], -1) for k in kernels])
        self.taps = taps.shape[1]
        # Gradients miss a change that makes another window win, which the filters do see.
        covariances = sensitivity(self.model, self.shares), taps @ taps.T
        of_logits, of_filters = (matrix / (np.trace(matrix) or 1) for matrix in covariances)
        gains, axes = np.linalg.eigh(0.8 * of_logits + 0.2 * of_filters)
        self._metric = axes * np.sqrt(gains.clip(0))  # weighs an error by its effect on the model

    def cut(self, tokens: int, dim: int) -> Cut:
        """The nearest that the model allows."""
        return Cut(
            min(max(tokens, FEWEST_DIMENSIONS * TOKENS_PER_DIMENSION), len(self.model.tokenizer)),
            min(max(dim, FEWEST_DIMENSIONS), self.model.settings.embedding_dim),
        )

    def packed_size(self, cut: Cut) -> int:
        """The bytes of the vocabulary, an embedding in 4 bits, and the weights that read it."""
        # An entry costs its spelling, what delimits it, and its scale.
        entries = len("".join(self.model.tokenizer.vocabulary[: cut.tokens]).encode())
        return entries + cut.tokens * (3 + 4) + cut.dim * (cut.tokens // 2 + 4 * self.taps)

    def largest_cut(self, budget: float) -> Cut:
        """The most whose `packed_size` fits in `budget` or, if nothing does, the least."""

        def cut(tokens: int) -> Cut:
            return self.cut(tokens, tokens // TOKENS_PER_DIMENSION)

        most = len(self.model.tokenizer) + TOKENS_PER_DIMENSION * self.model.settings.embedding_dim
        return cut(bisect_right(range(most), budget, key=lambda n: self.packed_size(cut(n))) - 1)

    def shrunk(self, cut: Cut, evenness: float = 0.5) -> Trained:
        """The first tokens, in the dimensions that lose the least, by reduced-rank regression.

        evenness: 0 makes an error cost the same in every dimension, and 1 makes their spreads
            equal. Half-way, rounding to a fixed number of bits hurts least.
        """
        model, embedding = self.model, self.model.embedding()[: cut.tokens]
        covariance = embedding.T @ (embedding * self.shares[: cut.tokens, None])
        energies, directions = np.linalg.eigh(self._metric.T @ covariance @ self._metric)
        spreads = np.sqrt(energies.clip(1e-9 * energies[-1] + 1e-30))
        down = (self._metric @ directions / spreads**evenness)[:, -cut.dim :]
        down *= np.sqrt(np.trace(covariance) / (np.trace(down.T @ covariance @ down) or 1))
        up = np.linalg.pinv(down.T @ covariance @ down) @ down.T @ covariance

        weights = {name: list(arrays) for name, arrays in model.weights.items()}
        for name, index in embedding_kernels(model):
            weights[name][index] = up.astype(np.float32) @ weights[name][index]
        vocabulary = model.tokenizer.vocabulary[: cut.tokens]
        return replace(
            model,
            settings=replace(model.settings, embedding_dim=cut.dim),
            tokenizer=Tokenizer(vocabulary, _table_for(vocabulary, model.tokenizer.characters)),
            weights=weights | {"frozen": [embedding @ down.astype(np.float32)]},
        )


def _most_used_first(model: Trained) -> tuple[Trained, np.ndarray]:
    """The model in one channel and in that order, and each token's share of a text by Zipf's law.

    A vocabulary starts in that order, but further training appends its new tokens at the end.
    """
    summed, vocabulary = model.with_one_channel(), model.tokenizer.vocabulary
    # Single characters keep their place, as they spell the words that are cut.
    basic = [len(e.removeprefix(INSIDE_WORD)) == 1 or e in SPECIAL_TOKENS for e in vocabulary]
    moved = np.ones(len(vocabulary), bool)
    if model.settings.channels == "multichannel":
        moved = (model.weights["trainable"][0] != model.weights["frozen"][0]).any(axis=1)
    order = np.argsort(~(moved | basic), kind="stable")
    shares = (np.arange(len(order)) + 100.0) ** -1.25
    shares[np.count_nonzero(moved | basic) :] *= UNSEEN_SHARE
    ordered = replace(
        summed,
        tokenizer=Tokenizer([vocabulary[i] for i in order], model.tokenizer.characters),
        weights=summed.weights | {"frozen": [summed.embedding()[order]]},
    )
    return ordered, shares / shares.sum()


def embedding_kernels(model: Trained) -> list[tuple[str, int]]:
    """The kernels [..., dim, outputs] that multiply the embedding: their layer and place in it."""
    if model.settings.architecture == "rnn":
        return [("rnn", 0), ("rnn", len(model.weights["rnn"]) // 2)]  # one for each direction
    return [(f"conv_{branch}", 0) for branch in range(len(model.settings.filter_sizes))]


def _table_for(vocabulary: list[str], table: CharacterTable) -> CharacterTable:
    """Without the folds from one unknown character to others, such as Hangul's for English."""
    known = set("".join(vocabulary))

    def is_needed(fold: str) -> bool:
        return not fold or any(c in known or table.kind(c) == SPACE for c in fold)

    # Such a character is now one [UNK]. So that it is when decomposed too, its tail is dropped.
    unneeded = [character for character, fold in table.folds.items() if not is_needed(fold)]
    tails = {c for character in unneeded for c in unicodedata.normalize("NFD", character)[1:]}
    dropped = dict.fromkeys(sorted(tails - known), "")
    dropping = str.maketrans(dropped)
    folds = {character: fold.translate(dropping) for character, fold in table.folds.items()}
    return replace(table, folds={c: fold for c, fold in folds.items() if is_needed(fold)} | dropped)
