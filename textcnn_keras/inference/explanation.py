"""Why a text got its label: each filter's winning window adds a known amount to the score."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from html import escape
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from textcnn_keras.text.characters import UNSPACED_SCRIPTS

FOR, AGAINST = (46, 160, 67), (229, 83, 75)  # red, green and blue of the highlights
LONGEST_WORD = 64  # characters; a longer run counts as several words


class Span(NamedTuple):
    text: str
    start: int
    end: int
    contribution: float


@dataclass(frozen=True)
class Explanation:
    """`bias` and the contributions of `spans`, strongest first, sum to `logit`."""

    text: str
    label: Any
    probability: float
    logit: float
    bias: float
    spans: list[Span]

    def highlights(self) -> list[tuple[str, float]]:
        """The text in stretches, each with its strength from -1 (against the label) to 1.

        A span's contribution is shared evenly among its words.
        """
        if not self.spans:
            return [(self.text, 0.0)] if self.text else []
        words = _word_bounds(self.text)
        starts, ends, amounts = map(np.array, zip(*(span[1:] for span in self.spans), strict=True))
        firsts, lasts = _words_touched(words, starts, ends)
        shares = _spread(amounts / (lasts - firsts).clip(1), firsts, lasts, len(words))
        strengths = _spread(shares, words[:, 0], words[:, 1], len(self.text))
        strengths = (strengths / np.abs(strengths).max(initial=1e-9)).round(1)
        cuts = [*np.flatnonzero(np.diff(strengths, prepend=2)).tolist(), len(self.text)]
        return [(self.text[a:b], float(strengths[a])) for a, b in pairwise(cuts)]

    def excerpt(self, characters: int) -> Explanation:
        """For showing a long text: the part around its strongest span. Its sums no longer hold."""
        if len(self.text) <= characters:
            return self
        strongest = max(self.spans, key=lambda span: abs(span.contribution), default=None)
        centred = strongest.start - characters // 2 if strongest else 0
        start = max(0, min(centred, len(self.text) - characters))
        start, end = map(int, _whole_words(self.text, start, start + characters))
        before = "…" * (start > 0)
        shift = len(before) - start
        spans = [
            span._replace(start=span.start + shift, end=span.end + shift)
            for span in self.spans
            if start <= span.start and span.end <= end
        ]
        text = before + self.text[start:end] + "…" * (end < len(self.text))
        return replace(self, text=text, spans=spans)

    def _repr_html_(self) -> str:
        def shade(stretch: str, strength: float) -> str:
            if not strength:
                return escape(stretch)
            colour = (*(FOR if strength > 0 else AGAINST), round(0.6 * abs(strength), 2))
            return f'<span style="background:rgba{colour}">{escape(stretch)}</span>'

        shaded = "".join(shade(*highlight) for highlight in self.highlights())
        verdict = f"<b>{escape(str(self.label))}</b> {self.probability:.0%}"
        # The classes keep Jupyter from typesetting what stands between two dollar signs.
        return f'<p class="tex2jax_ignore mathjax_ignore">{verdict}: {shaded}</p>'


def merge_windows(
    text: str, token_spans: np.ndarray, starts: np.ndarray, ends: np.ndarray, amounts: np.ndarray
) -> list[Span]:
    """Add up the filters whose windows, tokens [start, end), touch the same words."""
    if not len(token_spans):
        return []
    active = amounts != 0
    firsts = token_spans[starts[active].clip(0), 0]
    lasts = token_spans[ends[active].clip(max=len(token_spans)) - 1, 1]
    firsts, lasts = _whole_words(text, firsts, lasts)
    places, groups = np.unique(firsts * (len(text) + 1) + lasts, return_inverse=True)
    totals = np.bincount(groups, amounts[active])
    order = np.argsort(-totals, kind="stable")
    firsts, lasts = np.divmod(places[order], len(text) + 1)
    rows = zip(firsts.tolist(), lasts.tolist(), totals[order].tolist(), strict=True)
    return [Span(text[first:last], first, last, total) for first, last, total in rows]


def strongest_phrases(
    explanations: Iterable[Explanation], k: int
) -> dict[Any, list[tuple[str, float]]]:
    """For each label, the `k` best of the phrases that led an explanation of it."""
    best: dict[Any, dict[str, float]] = defaultdict(dict)
    for explanation in explanations:
        phrases = best[explanation.label]
        for span in explanation.spans[:1]:
            phrase = span.text.lower()
            if span.contribution > phrases.get(phrase, 0):
                phrases[phrase] = span.contribution
    return {label: _distinct_best(phrases, k) for label, phrases in best.items()}


def _distinct_best(phrases: dict[str, float], k: int) -> list[tuple[str, float]]:
    """A phrase with all the words of a stronger one, or only some of them, says nothing new."""
    kept: dict[frozenset[str], tuple[str, float]] = {}
    for phrase, strength in sorted(phrases.items(), key=lambda item: -item[1]):
        if len(kept) >= k:
            break
        words = frozenset([w for w in _word().findall(phrase) if w[0].isalnum()] or [phrase])
        if not any(words <= other or other <= words for other in kept):
            kept[words] = phrase, strength
    return list(kept.values())


@cache
def _word() -> Any:
    """A word such as "didn't", or else one symbol or unspaced character, with its marks."""
    import regex  # which a model that only predicts does not wait for

    letter = rf"[[\p{{L}}\p{{N}}]--[{UNSPACED_SCRIPTS}]]"
    inside = rf"[{letter}\p{{M}}\p{{Cf}}]|['’](?={letter})"
    return regex.compile(rf"{letter}(?:{inside}){{,{LONGEST_WORD - 1}}}|\S\p{{M}}*", regex.V1)


def _word_bounds(text: str) -> np.ndarray:
    """[words, 2]: the start and the end of each."""
    return np.array([match.span() for match in _word().finditer(text)], int).reshape(-1, 2)


def _words_touched(words: np.ndarray, starts: Any, ends: Any) -> tuple[Any, Any]:
    """For ranges of characters, the ranges of the words that they overlap."""
    return words[:, 1].searchsorted(starts, "right"), words[:, 0].searchsorted(ends)


def _whole_words(text: str, starts: Any, ends: Any) -> tuple[Any, Any]:
    """Widen ranges of characters, so that none starts or ends inside a word."""
    words = _word_bounds(text)
    firsts, lasts = _words_touched(words, starts, ends)
    word_starts, word_ends = np.append(words[:, 0], len(text)), np.append(0, words[:, 1])
    return np.minimum(starts, word_starts[firsts]), np.maximum(ends, word_ends[lasts])


def _spread(values: np.ndarray, starts: np.ndarray, ends: np.ndarray, size: int) -> np.ndarray:
    """For each of `size` places, the sum of the values whose [start, end) holds it."""
    changes = np.bincount(starts, values, size + 1) - np.bincount(ends, values, size + 1)
    return changes.cumsum()[:-1]
