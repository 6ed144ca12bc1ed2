"""Why a text got its label: each filter's winning window adds a known amount to the score."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from html import escape
from typing import Any, NamedTuple

import numpy as np

FOR, AGAINST = (46, 160, 67), (229, 83, 75)  # red, green and blue of the highlights
WORD = re.compile(r"[^\W\u2e80-\u9fff]+|\w")  # a Chinese or Japanese character counts as one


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
        """The text in stretches, each with its strength from -1 (against the label) to 1."""
        changes = np.zeros(len(self.text) + 1)
        for span in self.spans:
            density = span.contribution / (span.end - span.start)
            changes[span.start] += density
            changes[span.end] -= density
        strengths = changes.cumsum()[:-1]
        strengths = (strengths / np.abs(strengths).max(initial=1e-9)).round(1)
        starts = np.flatnonzero(np.diff(strengths, prepend=2)).tolist()
        ends = [*starts[1:], len(self.text)]
        return [(self.text[a:b], float(strengths[a])) for a, b in zip(starts, ends, strict=False)]

    def excerpt(self, characters: int) -> "Explanation":
        """For showing a long text: the part around its strongest span. Its sums no longer hold."""
        if len(self.text) <= characters:
            return self
        strongest = max(self.spans, key=lambda span: abs(span.contribution), default=None)
        centred = strongest.start - characters // 2 if strongest else 0
        start = max(0, min(centred, len(self.text) - characters))
        end, before = start + characters, "…" * (start > 0)
        shift = len(before) - start
        spans = [
            span._replace(start=span.start + shift, end=span.end + shift)
            for span in self.spans
            if start <= span.start and span.end <= end
        ]
        text = before + self.text[start:end] + "…" * (end < len(self.text))
        return replace(self, text=text, spans=spans)

    def highlighted_html(self) -> str:
        def shade(stretch: str, strength: float) -> str:
            if not strength:
                return escape(stretch)
            colour = (*(FOR if strength > 0 else AGAINST), round(0.6 * abs(strength), 2))
            return f'<span style="background:rgba{colour}">{escape(stretch)}</span>'

        return "".join(shade(*highlight) for highlight in self.highlights())

    def _repr_html_(self) -> str:
        verdict = f"<b>{escape(str(self.label))}</b> {self.probability:.0%}"
        # The classes keep Jupyter from typesetting what stands between two dollar signs.
        return f'<p class="tex2jax_ignore mathjax_ignore">{verdict}: {self.highlighted_html()}</p>'


def merge_windows(
    text: str, token_spans: np.ndarray, starts: np.ndarray, ends: np.ndarray, amounts: np.ndarray
) -> list[Span]:
    """Add up the filters whose windows, tokens [start, end), cover the same characters."""
    if not len(token_spans):
        return []
    active = amounts != 0
    firsts = token_spans[starts[active].clip(0), 0]
    lasts = token_spans[ends[active].clip(max=len(token_spans)) - 1, 1]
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
        words = frozenset(WORD.findall(phrase) or [phrase])
        if not any(words <= other or other <= words for other in kept):
            kept[words] = phrase, strength
    return list(kept.values())
