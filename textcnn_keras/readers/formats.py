"""Which kind of file this is. Its content counts for more than its name."""

from collections.abc import Iterator

from textcnn_keras.readers import records
from textcnn_keras.readers.delimited import read_delimited
from textcnn_keras.readers.dialect import REGULAR, Dialect, find_dialect
from textcnn_keras.readers.fasttext import is_fasttext, read_fasttext
from textcnn_keras.readers.header import COLUMN_NAME
from textcnn_keras.readers.names import is_bookkeeping, is_known, plain
from textcnn_keras.readers.options import WHOLE_LINES, ReadOptions
from textcnn_keras.readers.parquet import is_parquet, read_parquet
from textcnn_keras.readers.source import Source
from textcnn_keras.readers.table import Table, filled
from textcnn_keras.readers.tools import Record, tool_behind
from textcnn_keras.readers.workbooks import is_workbook, read_workbook

DELIMITED = (".csv", ".tsv")
MARKED_FORMATS = (is_workbook, is_parquet, records.is_json, records.is_yaml, is_fasttext)


def open_table(source: Source, options: ReadOptions, labelled: bool) -> Table | None:
    """The table in a file, or None if each of its lines is a text."""
    if is_workbook(source):
        return read_workbook(source, options)
    if is_parquet(source):
        return read_parquet(source.path, [source], labelled)
    if options.separator == WHOLE_LINES or not source.start:
        return None
    if not options.separator:
        if records.is_json(source):
            return records.read_json(source, options, labelled)
        if records.is_yaml(source):
            return records.read_yaml(source)
        if is_fasttext(source):
            return read_fasttext(source)
    dialect = find_dialect(source, options, labelled)
    if not options.states_layout and not _is_table(dialect, labelled):
        return None
    table = read_delimited(dialect, labelled)
    if not labelled or not tool_behind([dict.fromkeys(table.columns, "")]):
        return table

    def as_records() -> Iterator[Record]:
        for row in read_delimited(dialect, labelled).rows:
            yield dict(zip(table.columns, row, strict=False))

    return records.records_table(table.name, table.description, as_records, options, labelled)


def unmarked_dialect(source: Source, options: ReadOptions) -> Dialect | None:
    """The dialect of a text file whose only sign of columns is punctuation that prose has too."""
    is_marked = source.suffix in DELIMITED or any(test(source) for test in MARKED_FORMATS)
    if options.states_layout or is_marked:
        return None
    dialect = find_dialect(source, options, labelled=True)
    has_tabs = dialect.separator == "\t" and dialect.layout.width > 1
    return None if has_tabs or dialect.layout.by_name else dialect


def _is_table(dialect: Dialect, labelled: bool) -> bool:
    """Sentences hold commas too, so a separator alone does not make a table."""
    layout, regular = dialect.layout, dialect.agreement >= REGULAR
    if dialect.source.suffix in DELIMITED:
        headed = layout.header and all(map(COLUMN_NAME.fullmatch, filled(layout.header)))
        prose = dialect.separator != "\t" and not headed and (dialect.padded or not regular)
        return labelled or (layout.width > 0 and not prose)
    if layout.width < 2:
        return False
    if dialect.separator == "\t" and (regular or labelled):
        return True
    if layout.by_name:
        others = (n for n in layout.header or () if plain(n) not in dialect.options.expected_names)
        familiar = all(is_known(name) or is_bookkeeping(name) for name in others)
        return (familiar and layout.start == 1) or (regular and not dialect.padded)
    looks_exported = regular and bool(layout.header) and not dialect.padded
    return bool(dialect.labels) and (labelled or looks_exported)
