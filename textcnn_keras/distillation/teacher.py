"""The teacher: kernel ridge regression on a sentence encoder's features.

It starts from each text's likeness to the classes' names, fits what the names get wrong on the
labelled rows, and then self-trains on unlabelled texts. It reads better than the CNN, and a
thousand times more slowly.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax

from textcnn_keras.data.examples import Examples
from textcnn_keras.metrics import cross_entropy

type Read = Callable[[Sequence[str]], np.ndarray]  # texts to [texts, layers, features]
type Solve = Callable[[np.ndarray], np.ndarray]  # multiplies by the inverse of a kernel matrix

RIDGE = 0.3
NAME_WEIGHT, NAME_WEIGHT_SPREAD = 0.9, 0.6  # the prior on how much the names count
SELF_TRAINING_TEXTS, SELF_TRAINING_ROUNDS, PSEUDO_LABEL_WEIGHT = 3000, 12, 0.07
SHARPNESS = 6.0  # of the pseudo-labels, in standard deviations of the scores
# How far the classes' shares are pulled to the expected ones, by the rows that a class has.
BALANCING = {0: 0.6, 8: 0.4, 32: 0.35}
PRIOR_ROWS = 50  # of each class. A few rows, often chosen ones, say little of the classes' shares
LEANING = 0.6  # how far the average text's likeness to a name is trusted as a sign of a large class
USUAL_SCALE = 1.5  # of the logits, in standard deviations of the scores
SCORED_ROWS = 1000  # labelled rows that fit the scale


class Teacher:
    """`pool` are the features of unlabelled texts. `prompts` describe the classes, or are ""."""

    def __init__(
        self, read: Read, rows: Examples, pool: np.ndarray, prompts: Sequence[str]
    ) -> None:
        if rows.labels.multi_label or len(rows) > SELF_TRAINING_TEXTS:
            pool = pool[:0]
        features = np.concatenate([read(rows.texts), pool])
        self._centre = features.mean(axis=0)
        self._known = _unit(features - self._centre)
        self._names, leaning = _name_vectors(read, prompts, features)
        targets, weights = rows.targets(np.arange(len(rows)))
        counts, assumed = weights @ targets, PRIOR_ROWS if len(pool) else 1 / len(prompts)
        self.priors = (counts + assumed) / (weights.sum() + assumed * len(prompts))
        if len(pool):  # self-training would magnify any other shares
            weights = weights * (targets @ (weights.sum() * self.priors / counts.clip(0.5)))
        self._offsets = np.zeros_like(self.priors)
        labelled, unlabelled = slice(len(rows)), slice(len(rows), None)
        seen = targets.any(axis=0)  # the rows say nothing of a class that none of them has

        kernel, likeness = self._kernel(self._known), self._known @ self._names.T
        noise = RIDGE / np.append(weights.clip(1e-6), [PSEUDO_LABEL_WEIGHT] * len(pool))
        kernel[np.diag_indices_from(kernel)] += noise
        solve = _solver(kernel[labelled, labelled])
        centred = (targets - self.priors)[:, seen]
        self._name_weight = _name_weight(solve, centred, likeness[labelled, seen])
        self._base = self.priors + self._name_weight * LEANING * leaning
        start = self._base + self._name_weight * likeness
        residuals = (targets - start[labelled]) * seen
        self._duals = np.zeros_like(start)
        self._duals[labelled] = solve(residuals)

        def pool_scores() -> np.ndarray:
            return (start + kernel @ self._duals - noise[:, None] * self._duals)[unlabelled]

        if len(pool):
            solve = _solver(kernel)
            pull = np.interp(len(rows) / len(prompts), list(BALANCING), list(BALANCING.values()))
            for _ in range(SELF_TRAINING_ROUNDS):
                pseudo_labels, _ = _balanced(pool_scores(), self.priors, pull)
                self._duals = solve(np.concatenate([residuals, pseudo_labels - start[unlabelled]]))
            _, self._offsets = _balanced(pool_scores(), self.priors, pull)

        # Each row's score by a teacher that never saw it, which ridge regression gives for free.
        some = np.random.default_rng(0).permutation(len(rows))[:SCORED_ROWS]
        diagonal = solve(np.equal.outer(np.arange(len(kernel)), some))[some].diagonal()
        left_out = start[some] + residuals[some] - self._duals[some] / diagonal[:, None]
        usual = USUAL_SCALE / _spread(pool_scores() if len(pool) else left_out)
        self._scale, self._shift = self._platt_scaling(left_out, rows.take(some), usual)

    def logits(self, features: np.ndarray) -> np.ndarray:
        """[texts, classes], for features as `read` gives them."""
        unit = _unit(features - self._centre)
        start = self._base + self._name_weight * unit @ self._names.T
        return (
            self._scale * (start + self._kernel(unit) @ self._duals + self._offsets) + self._shift
        )

    def _kernel(self, unit: np.ndarray) -> np.ndarray:
        """A Gaussian kernel against the texts that it was fitted to."""
        kernel = unit @ self._known.T
        kernel -= 1
        return np.exp(kernel, out=kernel)

    def _platt_scaling(
        self, scores: np.ndarray, rows: Examples, usual: float
    ) -> tuple[float, float]:
        """The scale and shift that make scores into logits, held near the usual on few rows."""
        targets, weights = rows.targets(np.arange(len(rows)))
        multi_label, base_rate = rows.labels.multi_label, self.priors.mean().clip(max=0.99)

        def line(change: np.ndarray) -> tuple[float, float]:
            scale = usual * np.exp(change[0])
            return scale, change[1] + logit(base_rate) - scale * base_rate

        def loss(change: np.ndarray) -> float:
            scale, shift = line(change)
            found = probabilities_of(scale * (scores + self._offsets) + shift, multi_label)
            return weights @ cross_entropy(found, targets, multi_label) + change**2 @ [4, 0.5]

        return line(minimize(loss, np.zeros(2), method="Powell").x)


def probabilities_of(logits: np.ndarray, multi_label: bool) -> np.ndarray:
    return expit(logits) if multi_label else softmax(logits, axis=1)


def _solver(kernel: np.ndarray) -> Solve:
    solve = partial(cho_solve, cho_factor(kernel, check_finite=False), check_finite=False)
    return lambda right: solve(right.astype(np.float32))


def _unit(features: np.ndarray) -> np.ndarray:
    """The layers side by side, each of one length and together of length 1."""
    texts, layers, size = features.shape
    norms = np.linalg.norm(features, axis=2, keepdims=True).clip(1e-9) * layers**0.5
    return (features / norms).reshape(texts, layers * size).astype(np.float32)


def _name_vectors(
    read: Read, prompts: Sequence[str], texts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A vector for each class, and the likeness to it that centring takes from the `texts`.

    Names are centred on their own mean, since they are more like each other than like any text.
    """
    features, given = read(prompts), np.array(prompts) != ""
    if given.sum() < 2:
        return np.zeros_like(_unit(features)), np.zeros(len(prompts))
    (_, layers, size), centre = features.shape, features[given].mean(axis=0)
    vectors = _unit((features - centre) * given[:, None, None])
    vectors = layers * (vectors - vectors.mean(axis=0))
    # Only the last layer was trained to bring texts of like meaning together.
    vectors[:, :-size] = 0
    last = texts[:, -1]
    length = np.linalg.norm(last - last.mean(axis=0), axis=1).mean() * layers**0.5
    return vectors, vectors[:, -size:] @ (last.mean(axis=0) - centre[-1]) / max(length, 1e-3)


def _name_weight(solve: Solve, targets: np.ndarray, likeness: np.ndarray) -> float:
    """Generalised least squares with a prior. Names that the rows contradict count for nothing."""
    if not targets.any():
        return NAME_WEIGHT
    for_targets = solve(targets)
    prior = (targets * for_targets).mean() / NAME_WEIGHT_SPREAD**2
    evidence = (likeness * for_targets).sum() + prior * NAME_WEIGHT
    weight = max(float(evidence / ((likeness * solve(likeness)).sum() + prior)), 0.0)
    # Hard rows and many classes make good names look weak, so any real support keeps the prior.
    return max(weight, min(4 * weight, NAME_WEIGHT))


def _balanced(scores: np.ndarray, shares: np.ndarray, pull: float) -> tuple[np.ndarray, np.ndarray]:
    """Pseudo-labels and the offsets behind them, by unbalanced Sinkhorn iterations.

    They keep one class from swallowing the others, and still let the sizes differ.
    """
    scale, offsets = SHARPNESS / _spread(scores), np.zeros_like(shares)
    for _ in range(8):
        found = softmax(scale * scores + offsets, axis=1).mean(axis=0).clip(1e-9)
        offsets = pull * (offsets + np.log(shares / found))
    return softmax(scale * scores + offsets, axis=1), offsets / scale


def _spread(scores: np.ndarray) -> float:
    return float(np.std(scores - scores.mean(axis=1, keepdims=True)) + 1e-6)
