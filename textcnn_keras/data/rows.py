"""The text, label and weight of each row of a table, with a count of the rows that are skipped."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from textcnn_keras.data.columns import Columns
from textcnn_keras.data.options import ReadOptions
from textcnn_keras.data.table import Row, Table, as_text, filled
from textcnn_keras.errors import InputError
from textcnn_keras.limits import MAX_CLASSES, MAX_TEXT_CHARACTERS

Label = str | list[str]


class LabelledRows:
    """Iterates once over (text, label, weight). `notes` and `skipped` are complete after that."""

    def __init__(self, table: Table, options: ReadOptions, preferred: Sequence[str] = ()) -> None:
        """`preferred` names the text columns and then the label column of an earlier table."""
        if not any(map(filled, table.head)):
            raise InputError(f"{table.name} has no rows of data. Check that it was saved whole.")
        if preferred and set(preferred) <= set(table.columns):
            options = replace(options, text_columns=(*preferred[:-1],), label_column=preferred[-1])
        columns = Columns(table, options)
        self.table, self.label_separator = table, options.label_separator
        self.texts = columns.texts()
        self.label = columns.label(self.texts)
        self.weight = columns.named(options.weight_column) if options.weight_column else None
        if self.label in self.texts:
            raise InputError(f"{self.label.name!r} is given as both the text and the label column.")
        self.skipped: Counter[str] = +Counter({"title above the header": table.title_rows})
        self._first_skipped = dict.fromkeys(self.skipped, 1)
        self._empty_texts = 0

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in [*self.texts, self.label])

    def __iter__(self) -> Iterator[tuple[str, Label, float]]:
        name, places = self.table.name, [column.place for column in self.texts]
        needed = max(*places, self.label.place, self.weight.place if self.weight else 0) + 1
        for number, row in enumerate(self.table.rows, self.table.first_row):
            cell = row[self.label.place] if len(row) >= needed else None
            label = _label(cell, self.label_separator)
            doubtful = not label or cell == self.label.name
            if doubtful and (reason := _reason_to_skip(row, label, needed, self.table.columns)):
                self.skipped[reason] += 1
                self._first_skipped.setdefault(reason, number)
                continue
            text = text_of(row, places, name, number)
            self._empty_texts += not text
            yield text, label, _weight(row[self.weight.place], name, number) if self.weight else 1

    def notes(self) -> list[str]:
        *texts, label = map(repr, self.names)
        chosen = f"; text from {' + '.join(texts)}, label from {label}"
        notes = [f"{self.table.description}{chosen if self.table.has_columns else ''}."]
        notes += [
            f"skipped {count:,} (first at row {self._first_skipped[reason]}): {reason}."
            for reason, count in self.skipped.items()
        ]
        if self._empty_texts:
            notes.append(f"kept {self._empty_texts:,} with a label and an empty text.")
        return [f"{self.table.name}: {note}" for note in notes] + self.table.notes


def text_of(row: Row, places: list[int], name: str, number: int) -> str:
    """The text of a row. Several text columns are joined by line breaks."""
    if len(places) == 1:
        text = as_text(row[places[0]])
    else:
        text = "\n".join(filter(None, (as_text(row[place]) for place in places)))
    if len(text) > MAX_TEXT_CHARACTERS:
        raise InputError(
            f"{name}, row {number}: the text has more than {MAX_TEXT_CHARACTERS:,} characters, "
            "which is the limit. Split it, or check that the file has line ends."
        )
    return text


def _reason_to_skip(row: Row, label: Label, needed: int, columns: list[str]) -> str | None:
    if not filled(row):
        return "empty row"
    if len(row) < needed:
        return "too few fields"
    if len(filled(row)) > 1 and set(filled(row)) <= set(columns):
        return "repeated header"
    return "no label" if label == "" else None


def _label(cell: Any, separator: str | None) -> Label:
    if not isinstance(cell, list) and not separator:
        return _tidy(as_text(cell))
    parts = cell if isinstance(cell, list) else as_text(cell).split(separator)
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
