"""What each character folds to, and what kind of character it is.

A model keeps its own copy of this table, so a newer Unicode never changes its tokens.
"""

import unicodedata
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import regex

SPACE, LETTER, UNSPACED, SYMBOL = range(4)
KIND_BITS = 2
TABLE_SIZE = 0x40000  # higher code points (tags, private use) fold to nothing

UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_KANA_MARKS = "\u3099\u309a\u30fc"
_PATTERNS = {  # a later kind overrides an earlier one
    LETTER: r"[\p{L}\p{M}\p{N}]+",
    UNSPACED: f"[{UNSPACED_SCRIPTS}{_KANA_MARKS}]+",
    SYMBOL: r"[\p{P}\p{S}]+",
    SPACE: r"[\p{Z}\p{Cc}]+",
}
_INVISIBLE = r"[\p{Cf}\p{Cs}\p{Variation_Selector}]"


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def as_text(codes: np.ndarray) -> str:
    return codes.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")


@dataclass(frozen=True)
class CharacterTable:
    folds: dict[str, str]  # only the characters that change
    kind_runs: list[list[int]]  # [first code point, kind], ascending

    @cached_property
    def kinds(self) -> np.ndarray:
        firsts, kinds = np.array(self.kind_runs).T
        return np.repeat(kinds, np.diff(firsts, append=TABLE_SIZE)).astype(np.uint32)

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Code point c becomes `folded[starts[c]:starts[c + 1]]`, with its kind in the low bits."""
        folds = dict(sorted(self.folds.items()))
        changed = code_points("".join(folds))
        sizes = np.ones(TABLE_SIZE, np.int64)
        sizes[changed] = [len(fold) for fold in folds.values()]
        codes = np.repeat(np.arange(TABLE_SIZE, dtype=np.uint32), sizes)
        codes[np.isin(codes, changed, kind="table")] = code_points("".join(folds.values()))
        starts = np.concatenate([[0], np.cumsum(sizes)]).astype(np.uint32)
        return starts, codes << KIND_BITS | self.kinds[codes]

    def kind(self, character: str) -> int:
        return int(self.kinds[ord(character)])


@cache
def unicode_table() -> CharacterTable:
    """The table for new models: compatibility decomposition and case folding."""
    everything = as_text(np.arange(TABLE_SIZE))
    folds = {c: fold for c in everything if (fold := _fold(c)) != c}
    folds |= dict.fromkeys([*regex.findall(_INVISIBLE, everything), everything[-1]], "")
    kinds = np.full(TABLE_SIZE, SYMBOL)
    for kind, pattern in _PATTERNS.items():
        for match in regex.finditer(pattern, everything):
            kinds[match.start() : match.end()] = kind
    firsts = np.flatnonzero(np.diff(kinds, prepend=-1))
    return CharacterTable(folds, np.column_stack([firsts, kinds[firsts]]).tolist())


def _fold(character: str) -> str:
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
