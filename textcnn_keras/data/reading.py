"""Read labelled or unlabelled texts from files, and say how they were read."""

import math
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from textcnn_keras.data import class_files
from textcnn_keras.data.columns import Column, Columns
from textcnn_keras.data.examples import Examples
from textcnn_keras.data.formats import open_table
from textcnn_keras.data.labels import Labels
from textcnn_keras.data.options import AUTOMATIC, ReadOptions
from textcnn_keras.data.source import Source
from textcnn_keras.data.spool import SpooledTexts, in_chunks
from textcnn_keras.data.table import Row, Table, as_text, filled
from textcnn_keras.data.unlabelled import read_texts, text_of
from textcnn_keras.errors import InputError
from textcnn_keras.limits import MAX_CLASSES

__all__ = ["ReadOptions", "Reading", "read_examples", "read_texts"]


@dataclass(frozen=True)
class Reading:
    examples: Examples
    notes: list[str]  # what was chosen, and what was skipped
    skipped: dict[str, int]  # rows, by reason
    columns: tuple[str, ...] = ()  # the names of the text columns, then of the label column


def read_examples(
    paths: Sequence[str | Path], options: ReadOptions = AUTOMATIC, like: Reading | None = None
) -> Reading:
    """Read files or class folders as one data set. "-" is standard input.

    Give a training set as `like` to have its test set read from the same columns.
    """
    reader = _Reader(options, like.columns if like else ())
    labels = Labels.of(label for table in _tables(paths, options, reader.notes)
                       for label in reader.labels(table))  # fmt: skip
    if not len(labels):
        names = ", ".join(map(str, paths))
        raise InputError("\n".join([f"There are no labelled rows in {names}.", *reader.notes]))
    if like and like.examples.labels.multi_label:
        labels = replace(labels, multi_label=True)
    weights = np.array(reader.weights, np.float32) if options.weight_column else None
    examples = Examples(reader.texts, labels, weights)
    return Reading(examples, reader.notes, dict(reader.skipped), reader.columns)


def _tables(paths: Sequence[str | Path], options: ReadOptions, notes: list[str]) -> Iterator[Table]:
    paths = class_files.expand(paths)
    folders = [Path(path) for path in paths if Path(path).is_dir()]
    if folders:
        if loose := [str(path) for path in paths if Path(path) not in folders]:
            notes.append(f"Left out {len(loose)} files in no class folder, such as {loose[0]}.")
        yield class_files.read_class_folders(folders, options.encoding)
        return
    sources = [Source(path, options.encoding) for path in paths]
    plain = []
    for source in sources:
        if table := open_table(source, options, labelled=True):
            yield table
        else:
            plain.append(source)
    if 0 < len(plain) < len(sources):
        raise InputError(
            f"{plain[0].name} has no columns, though other files have. Leave it out, or pass "
            "--separator none if every file holds the texts of one class."
        )
    if plain:
        yield from class_files.read_class_files(plain)


class _Reader:
    """Hands out the labels of each table's rows, and keeps the rest of each row meanwhile."""

    def __init__(self, options: ReadOptions, columns: tuple[str, ...]) -> None:
        self.options, self.columns = options, columns
        self.texts, self.weights = SpooledTexts(), array("f")
        self.notes: list[str] = []
        self.skipped: Counter[str] = Counter()

    def labels(self, table: Table) -> Iterator[Any]:
        if not any(map(filled, table.head)):
            raise InputError(f"{table.name} has no rows of data. Check that it was saved whole.")
        labels: list[Any] = []
        for chunk in in_chunks(self._texts(table, labels)):
            self.texts.extend(chunk)
            yield from labels
            labels.clear()

    def _choose(self, table: Table) -> tuple[list[Column], Column, Column | None]:
        options = self.options
        numbered = any(name.startswith("column ") for name in self.columns)
        if self.columns and not numbered and set(self.columns) <= set(table.columns):
            options = replace(
                options, text_columns=self.columns[:-1], label_column=self.columns[-1]
            )
        columns = Columns(table, options)
        texts = columns.texts()
        label = columns.label(texts)
        if label in texts:
            raise InputError(f"{label.name!r} cannot be both --text-column and --label-column.")
        self.columns = self.columns or tuple(column.name for column in [*texts, label])
        chosen = f"text from {' + '.join(repr(text.name) for text in texts)}"
        chosen = f"; {chosen}, label from {label.name!r}"
        has_columns = table.columns is not class_files.COLUMNS
        self.notes.append(f"{table.name}: {table.description}{chosen if has_columns else ''}.")
        return texts, label, columns.named(options.weight_column) if options.weight_column else None

    def _texts(self, table: Table, labels: list[Any]) -> Iterator[str]:
        texts, label_column, weight = self._choose(table)
        places = [column.place for column in texts]
        needed = max(*places, label_column.place, weight.place if weight else 0) + 1
        header = table.columns[label_column.place]
        skipped = Counter({"title above the header": table.title_rows})
        first = {"title above the header": 1}
        for number, row in enumerate(table.rows, table.first_row):
            label = None
            if len(row) >= needed:
                label = _label(row[label_column.place], self.options.label_separator)
            if (not label or row[label_column.place] == header) and (
                reason := _reason_to_skip(row, label, needed, table.columns)
            ):
                skipped[reason] += 1
                first.setdefault(reason, number)
                continue
            if weight:
                self.weights.append(_weight(row[weight.place], table.name, number))
            labels.append(label)
            yield text_of(row, places, table.name, number)
        self.skipped += skipped
        self.notes += table.notes
        self.notes += [
            f"{table.name}: skipped {count:,} (first at row {first[reason]}): {reason}."
            for reason, count in (+skipped).items()
        ]


def _reason_to_skip(row: Row, label: Any, needed: int, columns: list[str]) -> str | None:
    if not filled(row):
        return "empty row"
    if len(row) < needed:
        return "too few fields"
    if len(filled(row)) > 1 and set(filled(row)) <= set(columns):
        return "repeated header"
    return "no label" if label == "" else None


def _label(cell: Any, separator: str | None) -> str | list[str]:
    if not isinstance(cell, list) and not separator:
        return _tidy(as_text(cell))
    parts: Iterable[Any] = cell if isinstance(cell, list) else as_text(cell).split(separator)
    return [name for part in parts if (name := _tidy(as_text(part)))]


@lru_cache(MAX_CLASSES)
def _tidy(label: str) -> str:
    return unicodedata.normalize("NFC", label.strip())


def _weight(cell: Any, name: str, number: int) -> float:
    try:
        weight = float(as_text(cell))
    except ValueError:
        weight = math.nan
    if not 0 <= weight < 1e38:
        raise InputError(
            f"{name}, row {number}: the weight is {cell!r}. "
            "Give every row a number of 0 or more, written with a decimal point."
        )
    return weight
