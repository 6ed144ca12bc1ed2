"""From the cells of a row to its label: a name, a list of names, or probabilities."""

import ast
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from textcnn_keras.data.labels import Labels, label_key
from textcnn_keras.limits import MAX_CLASSES
from textcnn_keras.readers.table import Column, as_text, filled

type Label = str | list[str] | dict[str, float]  # "" where a row has none yet
FORMULA_ERRORS = {"#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}
MARKS = {"true": 1, "yes": 1, "x": 1, "false": 0, "no": 0}
ITEM = re.compile(
    r"""'(?:[^'\\\r\n\0]|\\['\\])*'|"(?:[^"\\\r\n\0]|\\["\\]|\\u[0-9a-f]{4})*"|\d+\.?\d*|True|False"""
)


def one_or_many(names: Sequence[Any]) -> Any:
    """A task is multi-label only if some row has no label, or several."""
    return names[0] if len(names) == 1 else list(names)


def listed(text: str) -> list[Any] | None:
    """The items of a list as Python, NumPy or JSON prints it."""
    brackets = re.sub(r"[\s,]", "", ITEM.sub("", text))
    if brackets == "[]" or (brackets in ("()", "{}") and text[1] in "'\")"):
        return [
            ast.literal_eval(item) if item[0] in "'\"" else item.removesuffix(".")
            for item in ITEM.findall(text)
        ]
    return None


def label_of(cell: Any, separator: str | None = None) -> Label:
    if isinstance(cell, dict):  # Parquet gives every row the same keys, with nulls to fill up
        return {_tidy(name): value for name, value in cell.items() if value is not None}
    parts = cell if isinstance(cell, list) else None
    if parts is None and (text := _tidy(as_text(cell))).endswith(("]", ")", "}")):
        parts = listed(text)
    if parts is None and not separator:
        return text
    parts = text.split(separator) if parts is None else parts
    return [name for part in parts if (name := _tidy(as_text(part)))]


@lru_cache(MAX_CLASSES)
def _tidy(label: str) -> str:
    return unicodedata.normalize("NFC", label.removeprefix("\ufeff").strip())


@lru_cache(MAX_CLASSES)
def score_of(text: str) -> float:
    """The number that a cell such as 1, TRUE or 0,5 stands for, or NaN."""
    try:
        return MARKS[key] if (key := label_key(text)) in MARKS else float(key.replace(",", "."))
    except ValueError:
        return math.nan


def holds_marks(column: Column) -> bool:
    """Whether the column says yes or no, or with -1 that nobody has judged the row."""
    return column.share(lambda v: score_of(v) in (0, 1, -1) or v in FORMULA_ERRORS) > 0.9


def holds_scores(column: Column) -> bool:
    """Numbers from 0 to 1. With no other fraction than 0.5, they are taken for three classes."""
    has_fractions = any(0 < score < 1 and score != 0.5 for score in map(score_of, column.values))
    in_range = column.share(lambda v: 0 <= score_of(v) <= 1 or v in FORMULA_ERRORS)
    return has_fractions and in_range > 0.9


def tags_of(tags: Sequence[str], cells: Sequence[Any], blank_is_no: bool) -> Label:
    """From a column for each tag."""
    marks = {tag: mark for tag, cell in zip(tags, cells, strict=True) for mark in filled([cell])}
    scores = {tag: score_of(mark) for tag, mark in marks.items() if mark not in FORMULA_ERRORS}
    if set(scores.values()) == {-1} or (not scores and (marks or not blank_is_no)):
        return ""
    if set(scores.values()) <= {0, 1}:
        return one_or_many([name for name in scores if scores[name]])
    return scores


def with_spellings_merged(labels: Labels) -> tuple[Labels, dict[str, str]]:
    """Good and good are one class, as are 1 and 1.0. It is written as most of the file is."""
    counts = labels.counts_by_name()
    groups, styles = defaultdict(list), Counter[tuple[bool, bool]]()
    for name, count in counts.items():
        groups[label_key(name)].append(name)
        styles[name.islower(), name.isupper()] += count

    def fitness(name: str) -> tuple[int, ...]:
        return -len(name), styles[name.islower(), name.isupper()], counts[name]

    renames = {name: max(names, key=fitness) for names in groups.values() for name in names}
    if any(name.endswith(".0") and name != chosen for name, chosen in renames.items()):
        renames = {name: re.sub(r"^(-?\d+)\.0$", r"\1", chosen) for name, chosen in renames.items()}
    renames = {name: chosen for name, chosen in renames.items() if name != chosen}
    return labels.renamed(renames) if renames else labels, renames
