"""Rows under named columns: the form that every file is brought to."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, count, islice
from typing import Any

from textcnn_keras.data.labels import NUMBER
from textcnn_keras.readers.source import HEAD_ROWS

type Row = Sequence[Any]
# In any language: a day or a time, with six digits or more and no more than four words.
DATE = re.compile(
    r"(?=.{,45}$)(?=(\D*\d){6})(?=.*(\d[-/.]\d+[-/.]\d|\d:\d\d|\b\d\d?\b.{,12}\b(19|20)\d\d\b))"
    r"[\W\d]*([^\W\d]+([\W\d]+|$)){,4}"
)


@dataclass
class Table:
    """`rows` can be read once, and `head` holds the first of them. A row may be short."""

    name: str
    description: str
    columns: list[str]
    rows: Iterator[Row]
    first_row: int = 1  # as a spreadsheet would number it
    title_rows: int = 0
    has_header: bool = True
    has_columns: bool = True  # not where the labels are names on disk
    is_grid: bool = False  # a sheet or its like, to which people add units and totals
    separator: str | None = None  # of a CSV file or its like
    schema: Any = None  # Arrow's, where the file states one
    doubtful_commas: Sequence[int] = ()  # the columns that could be one text with the next column
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.head = list(islice(self.rows, HEAD_ROWS))
        self.rows = chain(self.head, self.rows)


@dataclass(frozen=True)
class Column:
    place: int
    name: str
    values: list[str]  # from the head of the table, without the empty ones

    @property
    def numeric(self) -> bool:
        return self.share(NUMBER.fullmatch) > 0.5

    @property
    def wordy(self) -> bool:
        """Several words, or more than a short word of a script that has no spaces."""
        return self.share(lambda value: " " in value or len(value.encode()) - len(value) > 8) > 0.5

    @property
    def dates(self) -> bool:
        return self.share(DATE.fullmatch) > 0.9

    @property
    def repeats(self) -> bool:
        return 0 < len(set(self.values)) <= len(self.values) / 2

    @property
    def unique(self) -> bool:
        """Enough values, and so few of them twice, that they cannot be classes."""
        return len(self.values) >= 20 and len(set(self.values)) > 0.95 * len(self.values)

    @property
    def length(self) -> float:
        return sum(map(len, self.values)) / max(len(self.values), 1)

    def share(self, test: Callable[[str], Any]) -> float:
        return sum(map(bool, map(test, self.values))) / max(len(self.values), 1)


def columns_of(names: Sequence[str], rows: Sequence[Row]) -> list[Column]:
    return [
        Column(place, name, filled([row[place] for row in rows if place < len(row)]))
        for place, name in enumerate(names)
    ]


def as_text(cell: Any) -> str:
    """A cell as a person would type it: 3.0 is "3" and a missing value is empty."""
    if isinstance(cell, str):
        return cell
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def filled(row: Row) -> list[str]:
    """The row's cells that hold something."""
    return [text for cell in row if (text := as_text(cell).strip())]


def at_width(row: Row, width: int) -> Row:
    """The row, cut or filled up with missing values."""
    return row if len(row) == width else [*row, *[None] * width][:width]


def numbered_names(width: int) -> list[str]:
    """What the columns of a table with no header are called."""
    return unique_names([""] * width)


def unique_names(header: Sequence[str]) -> list[str]:
    names: list[str] = []
    for place, cell in enumerate(header, 1):
        name = cell or f"column {place}"
        spellings = chain([name], (f"{name} {copy}" for copy in count(2)))
        names.append(next(spelling for spelling in spellings if spelling not in names))
    return names
