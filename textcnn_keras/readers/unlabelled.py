"""Texts without labels, in chunks: plain lines, or the text column of a table."""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from textcnn_keras.data.spool import in_chunks
from textcnn_keras.limits import MAX_TEXT_CHARACTERS
from textcnn_keras.readers.columns import Columns
from textcnn_keras.readers.dialect import SEPARATORS
from textcnn_keras.readers.formats import open_table
from textcnn_keras.readers.names import TEXT_NAMES, plain
from textcnn_keras.readers.options import AUTOMATIC, WHOLE_LINES, ReadOptions
from textcnn_keras.readers.parquet import is_parquet, parts_in, read_parquet
from textcnn_keras.readers.rows import text_of
from textcnn_keras.readers.source import STANDARD_INPUT, Source, live_text, peek_input, split_lines
from textcnn_keras.readers.table import Row, Table, at_width
from textcnn_keras.readers.workbooks import is_workbook

CHUNK_ROWS = 16_384  # bounds the [rows, classes] scores of a chunk
TABLE_START = re.compile(rb'\x1f\x8b|PK\x03\x04|PAR1\x15|\xff\xfe|(\xef\xbb\xbf)?(\[\s*)?\{\s*"')


@dataclass(frozen=True)
class Chunk:
    texts: list[str]
    rows: list[Row] | None = None  # the whole rows, where the texts come from a table


@dataclass(frozen=True)
class Unlabelled:
    """One text for each record of the input, in order. `chunks` can be read once."""

    chunks: Iterator[Chunk]
    note: str
    table: Table | None = None
    from_windows: bool = False  # a workbook, or text in anything but bare UTF-8
    text_columns: tuple[str, ...] = ()


def open_unlabelled(path: str | Path, options: ReadOptions = AUTOMATIC) -> Unlabelled:
    options = replace(options, label_column=None, weight_column=None)
    if path == STANDARD_INPUT and _lines_are_coming(options):
        return Unlabelled(_line_chunks(live_text(options.encoding), "standard input"), "")
    parts = list(map(Source, parts_in(Path(path))))
    source = parts[0] if parts else Source(path, options.encoding)
    table = read_parquet(Path(path), parts, False) if parts else open_table(source, options, False)
    from_windows = is_workbook(source) or not (is_parquet(source) or source.encoding == "utf-8")
    if table is None:
        note = f"{source.name}: one text on each line, {source.encoding}."
        return Unlabelled(_line_chunks(source.text(), source.name), note, None, from_windows)
    texts = Columns(table, options).texts()
    names = tuple(column.name for column in texts)
    chunks = _row_chunks(table, [column.place for column in texts])
    note = f"{table.name}: {table.description}; text from {' + '.join(map(repr, names))}."
    return Unlabelled(chunks, note, table, from_windows, names)


def _lines_are_coming(options: ReadOptions) -> bool:
    """Lines are labelled as they come. A table is read whole, so it must show itself at once."""
    if options.states_layout:
        return options.separator == WHOLE_LINES
    start = peek_input()
    try:
        first_line = start.partition(b"\n")[0].decode(options.encoding or "utf-8", "ignore")
    except LookupError:  # `live_text` refuses the encoding by name
        return True
    names = re.split(f"[{''.join(SEPARATORS)}]", first_line)
    known = TEXT_NAMES | options.expected_names
    is_header = len(names) > 1 and any(plain(name) in known for name in names)
    return sys.stdin.isatty() or not (
        TABLE_START.match(start) or (is_header and ", " not in first_line)
    )


def _line_chunks(runs: Iterable[str], name: str) -> Iterator[Chunk]:
    done = 0
    for text in runs:
        lines = split_lines(text)
        if len(text) > MAX_TEXT_CHARACTERS:
            for number, line in enumerate(lines, done + 1):
                text_of([line], [0], name, number)
        done += len(lines)
        for start in range(0, len(lines), CHUNK_ROWS):
            yield Chunk(lines[start : start + CHUNK_ROWS])


def _row_chunks(table: Table, places: list[int]) -> Iterator[Chunk]:
    width = len(table.columns)
    rows: list[Row] = []

    def texts() -> Iterator[str]:
        for number, row in enumerate(table.rows, table.first_row):
            if row or width == 1:  # an empty line is a record only in a table of one column
                rows.append(at_width(row, width))
                yield text_of(rows[-1], places, table.name, number)

    for chunk in in_chunks(texts()):
        yield Chunk(chunk, rows.copy())
        rows.clear()
