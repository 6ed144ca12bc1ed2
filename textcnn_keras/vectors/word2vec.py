"""Vectors learnt from the training texts themselves."""

from collections.abc import Sequence

import numpy as np

from textcnn_keras.data.spool import in_chunks
from textcnn_keras.kernels.skip_gram import skip_gram
from textcnn_keras.text.tokenizer import Tokenizer
from textcnn_keras.vectors.table import standardised

TOKENS_TO_SEE = 3_000_000  # a small corpus is read more often
LEARNING_RATE = 0.025  # at the start; it falls to zero
SUBSAMPLING = 1e-3  # a token with a larger share of the text than this is often skipped
NOISE_TABLE_SIZE = 500_000


def word2vec_rows(
    texts: Sequence[str], tokenizer: Tokenizer, uses: np.ndarray, rows: np.ndarray, seed: int
) -> np.ndarray:
    """`rows`, with skip-gram vectors for the tokens of `texts`, which `uses` counts by id."""
    rng = np.random.default_rng(seed)
    inputs = (rng.uniform(-1, 1, rows.shape) / rows.shape[1]).astype(np.float32)
    outputs = np.zeros_like(inputs)
    weights = uses**0.75
    noise = rng.choice(len(uses), NOISE_TABLE_SIZE, p=weights / weights.sum()).astype(np.int32)
    rarity = SUBSAMPLING * uses.sum() / np.maximum(uses, 1)
    keep_probability = np.sqrt(rarity) + rarity

    epochs, done = int(np.clip(TOKENS_TO_SEE // uses.sum(), 1, 30)), 0
    for _ in range(epochs):
        for chunk in in_chunks(texts):
            ids, offsets = tokenizer.encode(chunk)
            kept = np.flatnonzero(rng.random(len(ids)) < keep_probability[ids])
            rates = LEARNING_RATE * (1 - (done + np.arange(len(chunk))) / (epochs * len(texts)))
            skip_gram(inputs, outputs, ids[kept], kept.searchsorted(offsets), noise, rates, rng)
            done += len(chunk)
    rows[uses > 0] = standardised(inputs[uses > 0])
    return rows
