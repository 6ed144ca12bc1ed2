"""Which row of a grid names the columns: the one that does not agree with the rows under it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from textcnn_keras.data.labels import NUMBER
from textcnn_keras.errors import InputError
from textcnn_keras.readers import names
from textcnn_keras.readers.names import TEXT_NAMES, plain
from textcnn_keras.readers.options import ReadOptions
from textcnn_keras.readers.source import HEAD_ROWS
from textcnn_keras.readers.table import (
    Column,
    Row,
    Table,
    as_text,
    columns_of,
    filled,
    numbered_names,
    unique_names,
)

MAX_TITLE_ROWS = 20
ENOUGH_ROWS = 20  # with fewer, it means little that no row is like the first
COLUMN_NAME = re.compile(r"[^\W\d][\w.()/#-]*( [\w.()/#-]+){0,2}")
CODE_NAME = re.compile(r"[a-z]+_\w+|([vxc]|var|col|column|field) ?\d+", re.IGNORECASE)

type Grid = list[list[str]]


@dataclass(frozen=True)
class Layout:
    """Where the data of a grid starts, and what its columns are called."""

    start: int
    width: int
    header: list[str] | None = None
    above: Sequence[int] = ()  # the examples above the header, as sorting a sheet leaves them
    by_name: bool = False  # the header holds a name that is known or was asked for
    in_doubt: bool = False  # the header could as well be a row of data

    def table(self, name: str, description: str, rows: Iterator[Row]) -> Table:
        if self.in_doubt:
            cells = ", ".join(repr(cell[:30]) for cell in filled(self.header or [])[:5])
            raise InputError(
                f"{name}, row {self.start} ({cells}) could be a header or data. "
                "Pass --header or --no-header."
            )
        headed, top = bool(self.header), list(islice(rows, self.start))
        titles = sum(bool(filled(row)) for row in top) - headed - len(self.above)
        columns = unique_names(self.header) if self.header else numbered_names(self.width)
        description += "" if headed else ", no header"
        rows = chain([top[at] for at in self.above], rows)
        first_row = self.start + 1 - len(self.above)
        return Table(name, description, columns, rows, first_row, titles, headed, is_grid=True)


def grid_table(name: str, description: str, rows: Iterator[Row], options: ReadOptions) -> Table:
    """A table from bare rows, which may start with titles and a header."""
    head = list(islice(rows, HEAD_ROWS))
    return find_layout(head, options).table(name, description, chain(head, rows))


def find_layout(head: Sequence[Row], options: ReadOptions, width: int = 0) -> Layout:
    grid = [[as_text(cell).removeprefix("\ufeff").strip() for cell in row] for row in head]
    width, expected = width or usual_width(grid), options.expected_names
    rows = [at for at, row in enumerate(grid) if any(row)]
    if options.header is False or not rows:
        return Layout(0, width)
    full = [at for at in rows if len(filled(grid[at])) > 1 and width > 1] or rows[:1]
    familiar = {at: sum(_is_familiar(cell, expected) for cell in grid[at]) for at in full}
    top = grid[rows[0]]
    is_only_name = all(familiar[at] < (1 if at == full[0] else 2) for at in full if at != rows[0])
    names_text = len(top) == 1 and plain(top[0]) in TEXT_NAMES | expected
    if names_text and is_only_name and rows[0] + 1 in rows:
        return Layout(rows[0] + 1, 1, top, by_name=True)  # one column, with commas in its texts

    # An example shares its label with another row. A title, a note or a header does not.
    uses = Counter(cell for row in set(map(tuple, grid)) for cell in enumerate(row) if cell[1])
    examples = {at for at in full if any(uses[cell] > 1 for cell in enumerate(grid[at]))}
    named = sorted((at for at in full if familiar[at] > 1), key=familiar.__getitem__, reverse=True)
    after_gap = [at for at in full if 0 < at < MAX_TITLE_ROWS and not any(grid[at - 1])]
    has_groups = len(set(filled(grid[full[0]]))) < width  # names that span several columns
    second = [at for at in full[1:2] if has_groups or familiar[at] > familiar[full[0]]]
    candidates = [*named[:5], *after_gap[:1], *set(second) - examples, full[0]]

    found = []
    for at in dict.fromkeys(candidates):
        header, above = _with_row_names(grid[at], grid[at + 1 :]), full[: full.index(at)]
        if 2 * len(examples.intersection(above)) < len(above) < MAX_TITLE_ROWS:
            above = []
        others = [row for row in [*map(grid.__getitem__, above), *grid[at:]] if row != grid[at]]
        verdict = header != grid[at] or _is_header(
            columns_of(header, others), bool(above), expected
        )
        is_too_wide = not familiar[at] and len(filled(header)) > width
        if (verdict is not False and not is_too_wide) or (options.header and at == full[0]):
            in_doubt = verdict is None and not options.header
            found.append(Layout(at + 1, len(header), header, above, familiar[at] > 0, in_doubt))
    headless = Layout(full[0] if full[0] in after_gap else 0, width)
    return min(found, key=lambda layout: (bool(layout.above), layout.in_doubt), default=headless)


def _is_familiar(cell: str, expected: set[str]) -> bool:
    return len(cell) < 100 and (names.is_known(cell) or plain(cell) in expected)


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row) for row in rows if filled(row))
    return max(widths, key=lambda width: (widths[width], width > 1), default=0)


def _is_header(columns: list[Column], among_examples: bool, expected: set[str]) -> bool | None:
    """Whether a row names the columns. None if it reads as well as a text with a rare label."""
    cells = filled([column.name for column in columns])
    familiar = sum(map(names.is_known, cells))
    text = max(columns, key=lambda column: column.length)
    others = [column for column in columns if column is not text]
    names_label = any(names.is_label_name(column.name) for column in others)
    if plain(text.name) in expected | {"text"} or (names_label and names.is_known(text.name)):
        return True
    if among_examples:
        return False
    if len(cells) > 1 and cells == [str(place) for place in range(len(cells))]:
        return True  # pandas numbers the columns that have no name
    if expected.intersection(map(plain, cells)) or any(map(_names_ids, others)):
        return True
    if any(column.name in column.values for column in columns):  # a header may equal a label
        is_named = names.is_known(text.name) and not names.is_label_name(text.name)
        if is_named and text.wordy:
            return True
        return None if _could_name(text.name) and _is_no_text(text) else False
    if familiar > 1:
        return True
    if any(map(NUMBER.fullmatch, cells)):
        return False
    if not familiar and not all(map(_could_name, cells)):
        return None if any(c.name and c.share(NUMBER.fullmatch) == 1 for c in columns) else False
    labels = [column for column in others if column.repeats]
    if any(map(_is_over_figures, columns)) or not labels:
        is_named = familiar > 0 or all(map(CODE_NAME.fullmatch, cells))
        return is_named or any(c.repeats or _is_over_figures(c) for c in columns)
    return any(_is_no_label(c) if c in labels else _is_no_text(c) for c in columns) or None


def _names_ids(column: Column) -> bool:
    return names.is_bookkeeping(column.name) and _is_over_figures(column) and not column.repeats


def _is_over_figures(column: Column) -> bool:
    are_figures = len(column.values) > 1 and column.share(lambda v: _style(v) == "figure") > 0.9
    return are_figures and _style(column.name) != "figure"


def _is_no_label(column: Column) -> bool:
    """The labels of one file tend to be written alike, and to come more than once."""
    none_rare = len(column.values) >= ENOUGH_ROWS and 1 not in Counter(column.values).values()
    unlike = _style(column.name) not in map(_style, column.values)
    return none_rare or unlike or names.names_a_kind(column.name)


def _is_no_text(column: Column) -> bool:
    name, values = column.name, column.values
    none_short = len(values) >= ENOUGH_ROWS and min(map(len, values)) > 2 * len(name)
    known = plain(name) in TEXT_NAMES | names.OTHER_NAMES or CODE_NAME.fullmatch(name)
    return bool(none_short or known or (names.is_bookkeeping(name) and not column.wordy))


def _style(cell: str) -> str:
    if not any(map(str.isalpha, cell)):
        return "figure"
    return "capital" if cell[0].isupper() else "small" if cell[0].islower() else "caseless"


def _could_name(cell: str) -> bool:
    """Chinese has no spaces, so only its length tells a sentence from a name."""
    name_like = COLUMN_NAME.fullmatch(cell) and len(cell.encode()) - len(cell) <= 16
    return bool(name_like) or cell.isdigit() or names.is_bookkeeping(cell)


def _with_row_names(header: list[str], below: Grid) -> list[str]:
    """R starts each row with its name, and leaves that column out of the header."""
    rows = [row for row in below if any(row)]
    named = (
        len({row[0] for row in rows}) == len(rows) > 2
        and all(
            len(row) == len(header) + 1 and re.fullmatch(r"(?a)[\w.-]*\d", row[0]) for row in rows
        )
        and any(row[-1] for row in rows)
        and not names.is_bookkeeping(header[0])
        and all(map(_could_name, header))
    )
    return ["index", *header] if named else header
