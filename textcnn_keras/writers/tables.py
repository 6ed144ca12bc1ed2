"""Tables written chunk by chunk as CSV, JSON, Excel or Parquet."""

import codecs
import csv
import io
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from textcnn_keras.atomic import replacing, temporary_folder
from textcnn_keras.errors import InputError, import_extra
from textcnn_keras.readers.formula_guard import needs_guard
from textcnn_keras.readers.table import Row, as_text
from textcnn_keras.writers.formatter import to_json

TIME_FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss",  # first, as a datetime is also a date
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


@dataclass
class Output:
    columns: list[str]
    chunks: Iterable[list[Row]]
    types: dict[str, Any]  # Arrow types, for the columns where the first rows may not show them
    bom: bool = False  # CSV starts with the byte-order mark that Excel needs to see UTF-8
    guard: bool = True  # in CSV, a cell that a spreadsheet would run gains a leading apostrophe
    guarded: int = 0  # how many cells did, once the table is written
    metadata: Any = None  # for Parquet, where pandas finds its index


type Writer = Callable[[Output, BinaryIO], None]


def writer_for(path: Path) -> Writer:
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"Cannot tell the format of {path}. End it in {', '.join(WRITERS)}.")
    return WRITERS[path.suffix.lower()]


@contextmanager
def saving_rows(path: Path, columns: list[str], types: dict[str, Any]) -> Iterator[list[Row]]:
    """A list to fill with rows for a person to review. They are saved if the block ends well."""
    write, rows = writer_for(path), list[Row]()
    write(Output(columns, [], {}), io.BytesIO())  # a missing extra should show before long work
    with replacing(path) as temporary, temporary.open("wb") as file:
        yield rows
        is_csv = path.suffix.lower() == ".csv"
        write(Output(columns, [rows] if rows else [], types, bom=is_csv), file)


def encoded(text: str) -> bytes:
    # JSON input can hold half a surrogate pair, which this spells as JSON did.
    return text.encode("utf-8", "backslashreplace")


def write_csv(output: Output, file: BinaryIO, separator: str = ",") -> None:
    def guarded(cell: Any) -> str:
        text = cell if isinstance(cell, str) else _flat(cell)
        if output.guard and needs_guard(text):
            output.guarded += 1
            return f"'{text}"
        return text

    file.write(codecs.BOM_UTF8 if output.bom else b"")
    header: list[Row] = [output.columns]
    for rows in chain([header], output.chunks):
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows(map(guarded, row) for row in rows)
        file.write(encoded(text.getvalue()))


def _flat(cell: Any) -> str:
    return ",".join(map(as_text, cell)) if isinstance(cell, list) else as_text(cell)


def write_json_lines(output: Output, file: BinaryIO) -> None:
    for rows in output.chunks:
        file.write(encoded("".join(_record(output.columns, row) + "\n" for row in rows)))


def write_json(output: Output, file: BinaryIO) -> None:
    file.write(b"[")
    for at, row in enumerate(chain.from_iterable(output.chunks)):
        file.write(encoded((",\n" if at else "\n") + _record(output.columns, row)))
    file.write(b"\n]\n")


def _record(columns: list[str], row: Row) -> str:
    cells = (None if isinstance(cell, float) and not math.isfinite(cell) else cell for cell in row)
    return to_json(dict(zip(columns, cells, strict=True)))


def write_excel(output: Output, file: BinaryIO) -> None:
    xlsxwriter = import_extra("xlsxwriter", "excel")
    settings = {"constant_memory": True, "remove_timezone": True}
    with temporary_folder() as rows, xlsxwriter.Workbook(file, settings | {"tmpdir": rows}) as book:
        sheet = book.add_worksheet()
        formats = {kind: book.add_format({"num_format": f}) for kind, f in TIME_FORMATS.items()}

        def write(at: int, place: int, cell: Any) -> int:
            if isinstance(cell, date | time | timedelta):
                style = next(style for kind, style in formats.items() if isinstance(cell, kind))
                return sheet.write_datetime(at, place, cell, style)
            if isinstance(cell, int | float) and abs(cell) < 1e15:  # longer ids would lose digits
                return sheet.write(at, place, cell)
            return sheet.write_string(at, place, encoded(_flat(cell)).decode())

        for at, row in enumerate(chain([output.columns], chain.from_iterable(output.chunks))):
            if any(write(at, *item) for item in enumerate(row) if item[1] not in (None, "")):
                raise InputError(
                    f"Row {at + 1:,} does not fit in Excel, which holds 1,048,576 rows and 32,767 "
                    "characters in a cell. Write to .csv, .jsonl or .parquet."
                )


def write_parquet(output: Output, file: BinaryIO) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    type_errors = (pa.ArrowException, OverflowError, UnicodeError)

    def type_of(cells: Sequence[Any]) -> Any:
        try:
            kind = pa.array([None if cell == "" else cell for cell in cells]).type
        except type_errors:
            return pa.string()
        return pa.string() if kind in (pa.null(), pa.list_(pa.null())) else kind

    def column(field: Any, cells: Sequence[Any]) -> Any:
        if field.type == pa.string():
            return pa.array([c if c is None else encoded(as_text(c)) for c in cells], field.type)
        try:
            if field.name in output.types:
                return pa.array(cells, field.type)
            # A cast refuses to drop a fraction, where a direct conversion would not.
            return pa.array([None if cell == "" else cell for cell in cells]).cast(field.type)
        except type_errors as error:
            raise InputError(
                f"The column {field.name!r} changes type, which Parquet cannot hold ({error}). "
                "Write to .jsonl or .csv."
            ) from error

    chunks = (list(zip(*rows, strict=True)) for rows in output.chunks)
    first = next(chunks, [()] * len(output.columns))
    schema = pa.schema(
        (name, output.types[name] if name in output.types else type_of(cells))
        for name, cells in zip(output.columns, first, strict=True)
    ).with_metadata(output.metadata or {})
    with pq.ParquetWriter(file, schema) as writer:
        for columns in chain([first], chunks):
            writer.write_table(
                pa.table(list(map(column, schema, columns, strict=True)), schema=schema)
            )


WRITERS: dict[str, Writer] = {
    ".csv": write_csv,
    ".tsv": partial(write_csv, separator="\t"),
    ".txt": partial(write_csv, separator="\t"),
    ".jsonl": write_json_lines,
    ".json": write_json,
    ".xlsx": write_excel,
    ".parquet": write_parquet,
}
