"""Read labelled or unlabelled texts from files, and say how they were read."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from textcnn_keras.data import class_files
from textcnn_keras.data.examples import Examples
from textcnn_keras.data.formats import open_table
from textcnn_keras.data.labels import Labels
from textcnn_keras.data.options import AUTOMATIC, ReadOptions
from textcnn_keras.data.rows import Label, LabelledRows
from textcnn_keras.data.source import Source
from textcnn_keras.data.spool import SpooledTexts, in_chunks
from textcnn_keras.data.table import Table
from textcnn_keras.data.unlabelled import read_texts
from textcnn_keras.errors import InputError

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
    labels = Labels.of(reader.labels(_tables(paths, options, reader.notes)))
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

    def labels(self, tables: Iterable[Table]) -> Iterator[Label]:
        waiting: list[Label] = []
        for texts in in_chunks(self._texts(tables, waiting)):
            self.texts.extend(texts)
            yield from waiting
            waiting.clear()

    def _texts(self, tables: Iterable[Table], labels: list[Label]) -> Iterator[str]:
        for table in tables:
            rows = LabelledRows(table, self.options, self.columns)
            if table.has_header:
                self.columns = self.columns or rows.names
            for text, label, weight in rows:
                labels.append(label)
                if rows.weight:
                    self.weights.append(weight)
                yield text
            self.notes += rows.notes()
            self.skipped += rows.skipped
