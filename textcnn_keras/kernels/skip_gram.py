"""Skip-gram with negative sampling (Mikolov et al., 2013)."""

import numpy as np

from textcnn_keras.kernels.jit import compiled, subroutine

WINDOW, NEGATIVES = 5, 5


@compiled
def skip_gram(
    inputs: np.ndarray,
    outputs: np.ndarray,
    ids: np.ndarray,
    offsets: np.ndarray,
    noise: np.ndarray,
    rates: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """One pass of SGD, at `rates[text]`. Negative samples are drawn from the ids in `noise`."""
    step = np.empty_like(inputs[0])
    for text, rate in enumerate(rates):
        tokens = ids[offsets[text] : offsets[text + 1]]
        for centre, token in enumerate(tokens):
            reach = 1 + int(rng.random() * WINDOW)  # so that nearer tokens count for more
            for place in range(max(centre - reach, 0), min(centre + reach + 1, len(tokens))):
                if place == centre:
                    continue
                vector = inputs[tokens[place]]
                step[:] = 0
                _logistic_step(vector, outputs[token], 1, rate, step)
                for _ in range(NEGATIVES):
                    negative = noise[int(rng.random() * len(noise))]
                    if negative != token:
                        _logistic_step(vector, outputs[negative], 0, rate, step)
                vector += step


@subroutine
def _logistic_step(
    vector: np.ndarray, output: np.ndarray, target: int, rate: float, step: np.ndarray
) -> None:
    """Update `output`, and add the update of `vector` to `step`."""
    logit = np.float32(0)
    for k in range(len(vector)):
        logit += vector[k] * output[k]
    error = np.float32(rate * (target - 1 / (1 + np.exp(-logit))))
    for k in range(len(vector)):
        step[k] += error * output[k]
        output[k] += error * vector[k]
