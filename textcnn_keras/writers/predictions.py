"""Stream records through a model, and write one result for each."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

from textcnn_keras.atomic import replacing
from textcnn_keras.kernels.native import thread_count
from textcnn_keras.readers.table import Row
from textcnn_keras.readers.unlabelled import Unlabelled
from textcnn_keras.writers.formatter import Formatter
from textcnn_keras.writers.tables import Output, encoded, write_csv, write_parquet, writer_for

MAX_SCORERS = 4  # one thread formats every line, so more would only hold more chunks in memory


def print_predictions(
    records: Unlabelled, formatter: Formatter, to: BinaryIO, as_json: bool, guard: bool
) -> int:
    """A line for each record. Unless JSON is asked for, a table comes back as a table.

    Returns the number of cells that the formula guard changed.
    """
    if as_json or not records.table:
        _print_lines(records, formatter, to, as_json)
        return 0
    output = Output(_columns(records, formatter), _rows(records, formatter), {}, guard=guard)
    write_csv(output, to, "\t" if records.table.separator == "\t" else ",")
    to.flush()
    return output.guarded


def save_predictions(records: Unlabelled, formatter: Formatter, path: Path, guard: bool) -> int:
    """As `print_predictions`, in the format that the path's ending names."""
    write, columns = writer_for(path), _columns(records, formatter)
    types = _arrow_types(records, formatter, columns) if write is write_parquet else {}
    output = Output(columns, _rows(records, formatter), types, records.from_windows, guard)
    if records.table and records.table.schema:
        output.metadata = records.table.schema.metadata
    with replacing(path) as temporary, temporary.open("wb") as file:
        write(output, file)
    return output.guarded


def _print_lines(records: Unlabelled, formatter: Formatter, to: BinaryIO, as_json: bool) -> None:
    lines = formatter.json_lines if as_json else formatter.text_lines
    model, threads = formatter.model, min(thread_count(), MAX_SCORERS)

    def score(texts: list[str]) -> Any:
        return model.score_tokens(model.tokenizer.encode(texts))  # with no threads of its own

    def write(scoring: Future) -> None:
        to.write(encoded(lines(scoring.result())))
        to.flush()

    # The model releases the GIL, so chunks are read and written while others are scored.
    with ThreadPoolExecutor(threads) as scorers, ThreadPoolExecutor(1) as writer:
        under_way: deque[Future] = deque()
        for chunk in records.chunks:
            under_way.append(writer.submit(write, scorers.submit(score, chunk.texts)))
            if len(under_way) > threads + 1:
                under_way.popleft().result()
        for writing in under_way:
            writing.result()


def _columns(records: Unlabelled, formatter: Formatter) -> list[str]:
    kept, added = records.table.columns if records.table else ["text"], formatter.names()
    while {name.casefold() for name in kept}.intersection(added):
        added = [f"predicted_{name}" for name in added]
    return [*kept, *added]


def _rows(records: Unlabelled, formatter: Formatter) -> Iterator[list[Row]]:
    for chunk in records.chunks:
        kept = chunk.rows or zip(chunk.texts, strict=True)
        added = zip(*formatter.columns(formatter.model.predict_proba(chunk.texts)), strict=True)
        yield [(*row, *prediction) for row, prediction in zip(kept, added, strict=True)]


def _arrow_types(records: Unlabelled, formatter: Formatter, columns: list[str]) -> dict[str, Any]:
    """The first rows may all have no label, so the predictions' types are stated."""
    import pyarrow as pa

    pair = [pa.array(formatter.classes).type, pa.float64()]
    added = pair * (len(formatter.names()) // 2)
    if formatter.model.multi_label:
        added[:2] = map(pa.list_, pair)
    schema = records.table and records.table.schema
    kept = zip(columns, schema.types if schema else (), strict=False)
    return dict(kept) | dict(zip(columns[-len(added) :], added, strict=True))
