"""A model folder within a size, by transform coding.

The embedding is rotated so that an error costs the same in every direction. Each token is then
quantized the more coarsely the rarer it is, and the codes, mostly zeros, are compressed.
The errors are each token's own, so training the filters afterwards wins nothing back.
"""

from bisect import bisect_left
from dataclasses import replace
from functools import cache, partial

import numpy as np

from textcnn_keras.export.shrinking import Shrinker, embedding_kernels
from textcnn_keras.rounding import Quantized
from textcnn_keras.sizes import too_small
from textcnn_keras.store import Files, model_files, total_size
from textcnn_keras.trained import Trained

# A token's step, as a multiple of the embedding's spread, if it has the typical share of a text.
COARSENESS = np.geomspace(0.01, 1.5, 512)
FILTER_COARSENESS = 0.1
# The filters get a seventh of the size. A token needs its spelling, and near a bit a dimension.
BYTES_PER_FILTER_WEIGHT, BYTES_PER_ENTRY, BYTES_PER_DIMENSION = 4.5, 6, 0.1


def compressed_within(limit: int, full: Trained) -> Files:
    """The files of as much of the model as fits."""
    shrinker, budget = Shrinker(full), limit
    while True:
        dim = shrinker.cut(0, int(budget / BYTES_PER_FILTER_WEIGHT / shrinker.taps)).dim
        cut = shrinker.cut(int(budget / (BYTES_PER_ENTRY + BYTES_PER_DIMENSION * dim)), dim)
        compress = cache(partial(_compressed, shrinker.shrunk(cut, evenness=0), shrinker.shares))
        if (smallest := total_size(compress(COARSENESS[-1]))) <= limit:
            break
        if cut == shrinker.cut(0, 0):
            raise too_small(limit, "textcnn", smallest)
        budget //= 2
    finest = bisect_left(COARSENESS, True, key=lambda step: total_size(compress(step)) <= limit)
    return compress(COARSENESS[finest])


def _compressed(model: Trained, shares: np.ndarray, coarseness: float) -> Files:
    embedding = model.embedding()
    shares = shares[: len(embedding)] / shares[: len(embedding)].sum()
    spreads = np.sqrt(shares @ embedding**2) + 1e-9  # of each dimension
    spread = np.sqrt(np.mean(spreads**2))
    # The least error for the bytes comes with steps that go as the inverse root of a weight's use.
    rarity = np.sqrt(np.exp(shares @ np.log(shares)) / shares)
    rarity = 2 ** (np.round(4 * np.log2(rarity)) / 4)  # few distinct steps compress well
    least_steps = {("frozen", 0): coarseness * spread * rarity}
    for name, index in embedding_kernels(model):
        typical = model.weights[name][index].std()
        least_steps[name, index] = FILTER_COARSENESS * typical * spread / spreads

    def quantize(array: np.ndarray, name: str, index: int) -> np.ndarray | Quantized:
        least = np.reshape(least_steps.get((name, index), 0.0), (-1, 1))
        return Quantized.of(array, least) if array.ndim > 1 else array

    quantized = {
        name: [quantize(array, name, index) for index, array in enumerate(arrays)]
        for name, arrays in model.weights.items()
    }
    provenance: dict = dict(model.provenance, scores={})  # they were the full model's
    small = replace(model, seen_texts=None, provenance=provenance)
    return model_files(small, quantized, exported=True)
