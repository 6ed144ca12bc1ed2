"""What each character folds to, what kind it is, and its canonical combining class.

A model keeps its own copy of this table, so a newer Unicode never changes its tokens.
"""

import unicodedata
from codecs import utf_32_le_encode
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

SPACE, LETTER, UNSPACED, SYMBOL = range(4)
# The kernels pack a character into one number: code point, combining class, kind.
KIND_BITS, CODE_SHIFT = 2, 10
KIND_MASK, CLASS_MASK = 2**KIND_BITS - 1, 2**CODE_SHIFT - 2**KIND_BITS
# Turkish İ decomposes to I and a dot above. A table without combining classes has no such DOT.
SMALL_I = ord("i") << CODE_SHIFT | LETTER
DOT = 0x307 << CODE_SHIFT | 230 << KIND_BITS | LETTER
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
    return np.frombuffer(utf_32_le_encode(text, "surrogatepass")[0], np.uint32)


def as_text(codes: np.ndarray) -> str:
    return codes.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")


def normalize(text: str) -> str:
    """The text without differences of case, width or composition."""
    return _fold(text).replace("i\u0307", "i")


@dataclass(frozen=True)
class CharacterTable:
    folds: dict[str, str]  # only the characters that change
    kind_runs: list[list[int]]  # [first code point, kind], ascending
    class_runs: list[list[int]]  # the same for combining classes

    @property
    def is_format_1(self) -> bool:
        """Such a model leaves marks as they were typed."""
        return len(self.class_runs) == 1

    @cached_property
    def kinds(self) -> np.ndarray:
        return _from_runs(self.kind_runs)

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Code point c becomes the packed characters `folded[starts[c]:starts[c + 1]]`."""
        characters = sorted(self.folds)
        changed, folds = code_points("".join(characters)), [self.folds[c] for c in characters]
        sizes, is_changed = np.ones(TABLE_SIZE, np.int64), np.zeros(TABLE_SIZE, bool)
        sizes[changed], is_changed[changed] = [*map(len, folds)], True
        codes = np.arange(TABLE_SIZE, dtype=np.uint32).repeat(sizes)
        codes[is_changed.repeat(sizes)] = code_points("".join(folds))
        starts = np.insert(np.cumsum(sizes, out=sizes).astype(np.uint32), 0, 0)
        return starts, codes << CODE_SHIFT | self.low_bits()[codes]

    @cached_property
    def one_to_one(self) -> np.ndarray:
        """Each code point's packed character, or a mark if it folds to none or several."""
        starts, folded = self.arrays
        return np.where(np.diff(starts) == 1, folded.take(starts[:-1], mode="clip"), CLASS_MASK)

    def low_bits(self) -> np.ndarray:
        """Each code point's combining class and kind, packed."""
        return _from_runs(self.class_runs) << KIND_BITS | self.kinds

    def kind(self, character: str) -> int:
        return int(self.kinds[ord(character)])


@cache
def unicode_table() -> CharacterTable:
    """The table for new models: compatibility decomposition and case folding."""
    import regex  # which a saved model does not wait for

    everything = as_text(np.arange(TABLE_SIZE))
    folds = {c: fold for c in everything if (fold := _fold(c)) != c}
    folds |= dict.fromkeys([*regex.findall(_INVISIBLE, everything), everything[-1]], "")
    kinds = np.full(TABLE_SIZE, SYMBOL)
    for kind, pattern in _PATTERNS.items():
        for match in regex.finditer(pattern, everything):
            kinds[match.start() : match.end()] = kind
    classes = np.fromiter(map(unicodedata.combining, everything), int)
    return CharacterTable(folds, to_runs(kinds), to_runs(classes))


def _fold(text: str) -> str:
    # Case folding would turn the Greek iota subscript into a letter, which no mark could pass.
    parts = unicodedata.normalize("NFKD", text).split("\u0345")
    folded = unicodedata.normalize("NFKD", "\u0345".join(map(str.casefold, parts)))
    return folded.replace("ı", "i")  # I is the capital of both, depending on the language


def to_runs(values: np.ndarray) -> list[list[int]]:
    firsts = np.flatnonzero(np.diff(values, prepend=-1))
    return np.column_stack([firsts, values[firsts]]).tolist()


def _from_runs(runs: list[list[int]]) -> np.ndarray:
    firsts, values = np.array(runs).T
    return np.repeat(values.astype(np.uint32), np.diff(firsts, append=TABLE_SIZE))
