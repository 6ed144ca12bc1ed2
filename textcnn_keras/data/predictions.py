"""Stream records through a model, and write one result for each."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from textcnn_keras.data.answers import Answers
from textcnn_keras.data.drafts import replacing
from textcnn_keras.data.table import Row
from textcnn_keras.data.unlabelled import Unlabelled
from textcnn_keras.data.writers import Output, encoded, write_csv, write_parquet, writer_for


def print_predictions(records: Unlabelled, answers: Answers, to: BinaryIO, as_json: bool) -> None:
    """A line for each record. Unless JSON is asked for, a table comes back as a table."""
    if records.table and not as_json:
        separator = "\t" if records.table.description.startswith("tab") else ","
        write_csv(Output(_columns(records, answers), _rows(records, answers), {}), to, separator)
        to.flush()
    else:
        _print_lines(records, answers, to, answers.json_lines if as_json else answers.text_lines)


def save_predictions(records: Unlabelled, answers: Answers, path: Path) -> None:
    """The records with their answers, in the format that the path's ending names."""
    write, columns = writer_for(path), _columns(records, answers)
    types = _arrow_types(records, answers, columns) if write is write_parquet else {}
    with replacing(path) as draft, draft.open("wb") as file:
        write(Output(columns, _rows(records, answers), types, records.from_windows), file)


def _print_lines(
    records: Unlabelled, answers: Answers, to: BinaryIO, lines: Callable[[np.ndarray], str]
) -> None:
    def write(scoring: Future) -> None:
        to.write(encoded(lines(scoring.result())))
        to.flush()

    # The model releases the GIL, so chunks are read and written while others are scored.
    with ThreadPoolExecutor(2) as scorers, ThreadPoolExecutor(1) as writer:
        under_way: deque[Future] = deque()
        for chunk in records.chunks:
            scoring = scorers.submit(answers.model.predict_proba, chunk.texts)
            under_way.append(writer.submit(write, scoring))
            if len(under_way) > 2:
                under_way.popleft().result()
        for writing in under_way:
            writing.result()


def _columns(records: Unlabelled, answers: Answers) -> list[str]:
    kept, added = records.table.columns if records.table else ["text"], answers.names()
    while {name.casefold() for name in kept}.intersection(added):
        added = [f"predicted_{name}" for name in added]
    return [*kept, *added]


def _rows(records: Unlabelled, answers: Answers) -> Iterator[list[Row]]:
    for chunk in records.chunks:
        kept = chunk.rows or zip(chunk.texts, strict=True)
        added = zip(*answers.columns(answers.model.predict_proba(chunk.texts)), strict=True)
        yield [(*row, *answer) for row, answer in zip(kept, added, strict=True)]


def _arrow_types(records: Unlabelled, answers: Answers, columns: list[str]) -> dict[str, Any]:
    """The first rows may all be unanswered, so the answers' types are stated."""
    import pyarrow as pa

    pair = [pa.array(answers.classes).type, pa.float64()]
    added = pair * (len(answers.names()) // 2)
    if answers.model.multi_label:
        added[:2] = map(pa.list_, pair)
    kept = zip(columns, records.table.types if records.table else (), strict=False)
    return dict(kept) | dict(zip(columns[-len(added) :], added, strict=True))
