"""Whether a file's quote marks quote or are part of its texts. One late line can settle that."""

import csv
import re
from contextlib import suppress
from dataclasses import replace

from textcnn_keras.errors import InputError
from textcnn_keras.readers.dialect import Dialect, can_quote

ENOUGH_MARKS = 1000


def with_quoting_settled(dialect: Dialect) -> Dialect:
    if not can_quote(dialect.separator):
        return dialect
    quoted = dialect if dialect.quote else replace(dialect, quote='"')
    unquoted = replace(dialect, quote="")
    tabs, width = dialect.separator == "\t", dialect.layout.width
    enclosed, bare, too_wide = _count_marks(quoted)
    in_doubt = bare or any(b'\\"' in block for block in dialect.source.blocks())
    broken = _first_broken_line(quoted) if in_doubt else None
    may_escape = dialect.separator != "\\"
    if broken and may_escape and not _first_broken_line(escaped := replace(quoted, escaped=True)):
        return escaped
    # A program that quotes would have quoted each text that holds a mark or a separator.
    mostly_bare = bare and bare + too_wide > len(enclosed)
    if not broken and any("\n" in field for field in enclosed):
        return unquoted if _swallows_rows(quoted) else quoted
    if not broken:
        return unquoted if mostly_bare and (tabs or too_wide) else quoted
    first = next(row for row in unquoted.head if any(row))
    all_quoted = len(first) > 1 and all(cell.startswith('"') for cell in first)
    widths = (len(row) for row in unquoted.rows() if len(row) > 1)
    if all_quoted or not (tabs or width == 1 or mostly_bare or all(n == width for n in widths)):
        raise broken_quote(quoted)
    return unquoted


def broken_quote(dialect: Dialect) -> InputError:
    return InputError(
        f"{dialect.source.name}, line {_first_broken_line(dialect)}: a quote mark is not closed "
        "where its field ends. Put that field in quotes and double the marks inside it "
        f"({dialect.quote * 2}). If it is the last line, the file may be cut off."
    )


def _first_broken_line(dialect: Dialect) -> int | None:
    reader, done = dialect.rows(), 0
    try:
        for _ in reader:
            done = reader.line_num
    except csv.Error:
        return done + 1
    return None


def _count_marks(dialect: Dialect) -> tuple[list[str], int, int]:
    """The first well-quoted fields, and the lines among them with a bare mark or extra fields."""
    mark, ends = dialect.quote, re.escape(dialect.separator) + r"\r\n"
    opening = rf"{mark}(?<![^{ends}{' ' * dialect.padded}]{mark})"
    field = re.compile(rf"{opening}[^{mark}]*(?:{mark}{mark}[^{mark}]*)*{mark}(?![^{ends}])")
    enclosed, bare, too_wide = [], 0, 0
    for text in (text for text in dialect.source.text() if mark in text):
        enclosed += field.findall(text)
        lines = field.sub("", text).split("\n")
        bare += sum(mark in line for line in lines)
        too_wide += sum(line.count(dialect.separator) >= dialect.layout.width for line in lines)
        if len(enclosed) + bare > ENOUGH_MARKS:
            break
    return enclosed, bare, too_wide


def _swallows_rows(dialect: Dialect) -> bool:
    """Whether the lines between two marks are rows like the others, and not one text."""

    def shapes(row: list[str]) -> set[tuple[int, str]]:
        return {(at, re.sub(r"\d+", "0", cell)) for at, cell in enumerate(row) if cell.strip()}

    usual, found = set().union(*map(shapes, dialect.body)), False
    with suppress(csv.Error):  # which is reported when the rows are read
        for text in (text for text in map(dialect.separator.join, dialect.rows()) if "\n" in text):
            lines = [line.split(dialect.separator) for line in re.split(r"\r?\n", text) if line]
            if min(map(len, lines)) < dialect.layout.width:
                return False
            found = found or sum(not usual.isdisjoint(shapes(line)) for line in lines) > 1
    return found
