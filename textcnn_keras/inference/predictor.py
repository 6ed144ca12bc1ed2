"""What every trained model can do, however it computes its scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from textcnn_keras.errors import InputError, needs_full_install
from textcnn_keras.inference.explanation import Explanation, strongest_phrases
from textcnn_keras.kernels.native import thread_count
from textcnn_keras.text.texts import as_text_list
from textcnn_keras.text.tokenizer import Tokens
from textcnn_keras.trained import Trained

if TYPE_CHECKING:
    import keras

    from textcnn_keras.models.parts import KerasParts

CHUNK_CHARACTERS = 100_000  # about what stays in a core's cache from tokenising to scoring
MAX_CHUNK_TEXTS = 4096


class Predictor(ABC):
    """A trained model that takes raw texts. `load` returns one."""

    def __init__(self, trained: Trained) -> None:
        is_static = trained.settings.channels == "static"  # and then perhaps still in 8 bits
        self.trained = trained if is_static else trained.with_one_channel()
        self.tokenizer = trained.tokenizer
        self.classes_ = trained.classes
        self.multi_label = trained.multi_label
        self.thresholds = trained.decision_thresholds()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.trained,)

    @abstractmethod
    def score_tokens(self, tokens: Tokens) -> np.ndarray:
        """The probabilities [texts, classes]."""

    @abstractmethod
    def embed_tokens(self, tokens: Tokens) -> np.ndarray:
        """The pooled features [texts, features]."""

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """The probabilities [texts, classes], in the order of `classes_`."""
        return self._in_chunks(texts, self.score_tokens)

    def predict(self, texts: Iterable[str], threshold: float | None = None) -> Any:
        """Each text's label.

        Args:
            texts: a list, an array or a Series of strings.
            threshold: a text whose best probability is under this gets None. It replaces the
                model's own thresholds, so with 0 a single-label model always answers.

        Returns:
            An array of labels, with None where a model with `none_label` or `min_precision`
            abstains. A multi-label model gives a list of labels for each text or, if it was fitted
            to a matrix of 0 and 1, such a matrix.

        >>> model.predict(["noodles", ""], threshold=0.9).tolist()
        ['food', None]
        """
        decide = self.indicators if self.trained.indicator else self.decide
        return self._in_chunks(texts, lambda tokens: decide(self.score_tokens(tokens), threshold))

    def decide(self, probabilities: np.ndarray, threshold: float | None = None) -> Any:
        """The labels for these probabilities: one, or a list, for each text."""
        if self.multi_label:
            applies = self.indicators(probabilities, threshold)
            names = self.classes_[applies.nonzero()[1]].tolist()
            return [names[a:b] for a, b in pairwise([0, *applies.sum(1).cumsum().tolist()])]
        labels = self.classes_[probabilities.argmax(1)]
        if threshold is None and not self.trained.min_confidence:
            return labels
        unsure = self.abstained(probabilities, threshold)
        return np.where(unsure, np.array(None), labels.astype(object))

    def abstained(self, probabilities: np.ndarray, threshold: float | None = None) -> np.ndarray:
        """Which of these rows a single-label model gives no label."""
        if threshold is None:
            return self.trained.abstained(probabilities)
        return probabilities.max(1) < _checked(threshold)

    def indicators(self, probabilities: np.ndarray, threshold: float | None = None) -> np.ndarray:
        """[texts, classes], 1 where a multi-label model gives the label."""
        least = self.thresholds if threshold is None else max(_checked(threshold), 1e-37)
        return (probabilities >= least).astype(int)

    def embed(self, texts: Iterable[str]) -> np.ndarray:
        """The pooled features that the head reads, for search, clustering or another model.

        Args:
            texts: a list, an array or a Series of strings.

        Returns:
            float32 [texts, features]. A CNN has `num_filters` features for each filter size.

        >>> model.embed(["noodles", "goal"]).shape
        (2, 36)
        """
        return self._in_chunks(texts, self.embed_tokens)

    def to_keras(self) -> "KerasParts":
        """A copy as a Keras graph, whose one embedding is the frozen sum of the channels."""
        with needs_full_install():
            from textcnn_keras.models import build_graph
        from textcnn_keras.models.parts import KerasParts

        trained = self.trained.with_one_channel()
        return KerasParts(build_graph(trained), trained)

    @cached_property
    def model_(self) -> "keras.Model":
        """The Keras graph, from `encode`'s ids to probabilities."""
        return self.to_keras().model

    def top_k(self, texts: Iterable[str], k: int = 3) -> list[list[tuple[Any, float]]]:
        """Each text's `k` most likely labels with their probabilities, best first."""
        return self._in_chunks(texts, lambda tokens: self.ranked(self.score_tokens(tokens), k))

    def ranked(self, probabilities: np.ndarray, k: int) -> list[list[tuple[Any, float]]]:
        """As `top_k`, for these probabilities."""
        if k < 1:
            raise InputError(f"k must be 1 or more, but got {k}.")
        best = np.argsort(-probabilities, axis=1, kind="stable")[:, :k]
        names, values = self.classes_[best], np.take_along_axis(probabilities, best, 1)
        rows = zip(names.tolist(), values.tolist(), strict=True)
        return [list(zip(*row, strict=True)) for row in rows]

    def tokenize(self, texts: Iterable[str]) -> list[list[str]]:
        return self.tokenizer.tokenize(as_text_list(texts))

    def encode(self, texts: Iterable[str]) -> np.ndarray:
        """Token ids [texts, longest], padded with zeros, as the Keras graph takes them."""
        return self.tokenizer.encode(as_text_list(texts)).padded()

    def explain(self, text: str, label: Any = None) -> Explanation:
        """The phrases of `text` that speak for and against its predicted label, or `label`."""
        raise InputError(
            "This model cannot be explained. Exact explanations need a CNN with ReLU, "
            "max pooling, stride 1 and one block, which are the defaults."
        )

    def top_phrases(self, texts: Iterable[str], k: int = 10) -> dict[Any, list[tuple[str, float]]]:
        """For each class, the `k` phrases in `texts` that raise its score the most."""
        if not isinstance(texts, Iterator):  # a stream need not fit in memory
            texts = as_text_list(texts)
        found = strongest_phrases(map(self.explain, texts), k)
        return {name: found.get(name, []) for name in self.classes_.tolist()}

    def _in_chunks(self, texts: Iterable[str], compute: Callable[[Tokens], Any]) -> Any:
        """The results for each chunk's tokens, worked out on all cores and joined."""
        listed = as_text_list(texts)
        if len(listed) <= 1 or len(bounds := _chunk_bounds(listed)) <= 2:
            return compute(self.tokenizer.encode(listed))

        from concurrent.futures import ThreadPoolExecutor

        def work(ends: tuple[int, int]) -> Any:
            return compute(self.tokenizer.encode(listed[slice(*ends)]))

        with ThreadPoolExecutor(thread_count()) as pool:
            parts = list(pool.map(work, pairwise(bounds)))
        return list(chain(*parts)) if isinstance(parts[0], list) else np.concatenate(parts)


def _checked(threshold: float) -> float:
    if not 0 <= threshold <= 1:
        raise InputError(f"threshold must be a probability from 0 to 1, but got {threshold}.")
    return threshold


def _chunk_bounds(texts: Sequence[str]) -> list[int]:
    """Cut the texts into chunks of about CHUNK_CHARACTERS, going by a sample of their lengths."""
    bounds = [0]
    while (start := bounds[-1]) < len(texts):
        sample = texts[start : start + MAX_CHUNK_TEXTS : MAX_CHUNK_TEXTS // 16]
        typical = sum(len(text) for text in sample if isinstance(text, str)) // len(sample)
        size = min(1 + CHUNK_CHARACTERS // (1 + typical), MAX_CHUNK_TEXTS)
        bounds.append(min(start + size, len(texts)))
    return bounds
