"""CSV and its relatives as tables, with rows of the wrong width repaired or refused."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice, pairwise

from textcnn_keras.errors import InputError
from textcnn_keras.readers.dialect import SEPARATORS, Dialect
from textcnn_keras.readers.formula_guard import without_guard
from textcnn_keras.readers.names import TEXT_NAMES, is_label_name, plain
from textcnn_keras.readers.quoting import broken_quote, with_quoting_settled
from textcnn_keras.readers.table import Column, Row, Table, columns_of, filled

CODE = re.compile(r"[!-~]*\d[!-~]*")  # a number or an id


def read_delimited(dialect: Dialect, labelled: bool) -> Table:
    dialect = with_quoting_settled(dialect)
    source, separator, repairer = dialect.source, dialect.separator, _Repairer(dialect, labelled)
    description = f"{SEPARATORS.get(separator, repr(separator))}-separated, {source.encoding}"
    description += "" if dialect.quote else ", quote marks read as text"
    table = dialect.layout.table(source.name, description, repairer.rows())
    table.notes, table.doubtful_commas = repairer.notes, _doubtful_commas(dialect)
    table.separator = separator
    return without_guard(table)


def _doubtful_commas(dialect: Dialect) -> list[int]:
    """With no header and no quotes, a comma in every text looks just like one more column."""
    if dialect.separator != "," or dialect.layout.header:
        return []
    as_written, width = replace(dialect, quote="").head, dialect.layout.width
    if list(map(filled, as_written)) != list(map(filled, dialect.head)):
        return []  # whatever quoted some fields would have quoted these too
    rows = [row for row in as_written if len(row) >= width]

    def is_prose(column: Column) -> bool:
        return not column.repeats and column.share(lambda v: " " in v or not v.isascii()) > 0.2

    def could_be_one(left: Column, right: Column) -> bool:
        if any(not c.values or c.dates or c.share(CODE.fullmatch) > 0.5 for c in (left, right)):
            return False
        spaced = sum(row[right.place].startswith(" ") for row in rows) > len(rows) / 2
        return spaced or (is_prose(left) and is_prose(right))

    pairs = pairwise(columns_of([""] * width, rows))
    return [left.place for left, right in pairs if could_be_one(left, right)]


class _Repairer:
    """Joins a row's surplus fields to its text, unless they could be a column of their own."""

    def __init__(self, dialect: Dialect, labelled: bool) -> None:
        self.dialect, self.labelled, self.width = dialect, labelled, dialect.layout.width
        self.notes: list[str] = []
        self._count = self._first = 0  # of the rows that were repaired
        self._as_written = replace(dialect, quote="").rows()

    def rows(self) -> Iterator[Row]:
        reader, layout, width = self.dialect.rows(), self.dialect.layout, self.width
        try:
            for at, row in enumerate(islice(reader, layout.start)):
                yield self._repaired(row, reader.line_num) if at in layout.above else row
            for row in reader:
                yield row if len(row) == width else self._repaired(row, reader.line_num)
        except csv.Error:
            raise broken_quote(self.dialect) from None
        if self._count:
            self.notes.append(
                f"{self.dialect.source.name}: {self._count:,} rows hold an extra "
                f"{self.dialect.separator!r}, read as text (first on line {self._first})."
            )

    def _repaired(self, row: list[str], line: int) -> list[str]:
        lacks_fields = 1 < len(row) < self.width and not self.dialect.layout.header
        if not lacks_fields and not any(map(str.strip, row[self.width :])):
            return row[: self.width]
        if lacks_fields or not (whole := self._with_text_joined(row, line)):
            raise InputError(
                f"{self.dialect.source.name}, line {line}: {len(row)} fields where the table has "
                f"{self.width}. Put quotes around each text or list of labels that holds "
                f"{self.dialect.separator!r}, name every column in a header, or pass --separator "
                "if that is not the delimiter."
            )
        self._count, self._first = self._count + 1, self._first or line
        return whole

    def _with_text_joined(self, row: list[str], line: int) -> list[str] | None:
        separator, start = self.dialect.separator, self._text_place
        if self.width == 1:
            return [separator.join(row)]
        written = next(raw for raw in self._as_written if self._as_written.line_num == line)
        if start is None or list(map(str.strip, row)) != list(map(str.strip, written)):
            return None  # the quotes have already said where the text ends
        end = start + len(row) - self.width + 1
        if end < len(row):
            in_doubt = row[end].strip() not in self._labels or row[end - 1].strip() in self._labels
        else:  # the label comes first, and only a second one could be lost. "1,000" is none.
            is_figure = separator == "," and row[start].isdigit()
            in_doubt = not is_figure and not self._labels.isdisjoint(map(str.strip, row[start:]))
        text = separator.join(written[start:end])
        if in_doubt and (self.labelled or self.width > 2):
            return None
        return [*row[:start], text, *row[end:]]

    @cached_property
    def _text_place(self) -> int | None:
        """The one column that a separator can have strayed into."""
        body, header = self.dialect.body, self.dialect.layout.header or [""] * self.width
        columns = columns_of(header, [row for row in body if len(row) == self.width] or body)
        columns = [column for column in columns if not is_label_name(column.name)] or columns
        named = [column for column in columns if plain(column.name) in TEXT_NAMES]
        text = max(named or columns, key=lambda column: (not column.numeric, column.length))
        others = [c for c in columns if c is not text and not (c.repeats or c.dates)]
        rivals = [column for column in others if column.wordy or column.share(str.isascii) < 0.5]
        return None if rivals and self.width > 2 else text.place

    @cached_property
    def _labels(self) -> set[str]:
        """What stands beside the text in the rows that need no repair."""
        text = self._text_place or 0
        place = text + 1 if text + 1 < self.width else text - 1
        rows = islice(self.dialect.rows(), self.dialect.layout.start, None)
        whole = (row for row in rows if len(row) > place and not "".join(row[self.width :]).strip())
        return {row[place].strip() for row in whole} - {""}
