"""Rows for a person to label, laid out so that they train beside the model's training file."""

import re
from typing import Any

from textcnn_keras.readers.columns import Columns
from textcnn_keras.readers.names import plain
from textcnn_keras.readers.options import ReadOptions, as_names
from textcnn_keras.readers.table import Row, Table, numbered_names, unique_names

# `predict` writes its guesses under these names, and `train` would take them for labels.
LABEL_COLUMN = re.compile(r"(predicted_)*labels?(_\d+)?")
# In a multi-label table an empty cell says that no label applies. The readers skip this one.
NOT_LABELLED = "#N/A"


class LabellingSheet:
    """A pool's columns, with the text under its name in training and a label column to fill in."""

    def __init__(self, pool: Table | None, options: ReadOptions, multi_label: bool) -> None:
        trained, self._multi_label = options.trained_on, multi_label
        texts, labels = list(trained.text_columns), as_names(trained.label_column)
        numbers: dict[int, str] = {}
        if trained.width:  # the training file had no header, so `train` takes columns by number
            number_of = {name: str(n) for n, name in enumerate(numbered_names(trained.width), 1)}
            texts, labels = [number_of[n] for n in texts], [number_of[n] for n in labels]
            self.texts = unique_names(["text"] * (len(texts) or 1))
            self.labels = unique_names(["label"] * (len(labels) or 1))
            pairs = [*zip(labels, self.labels, strict=False), *zip(texts, self.texts, strict=False)]
            numbers = {int(number): name for number, name in pairs}
        else:
            self.texts, self.labels = texts or ["text"], labels or ["label"]
        # With these, `train` has nothing to guess in either file.
        self.train_options = [f"--text-column={name}" for name in texts if texts != ["text"]]
        self.train_options += [f"--label-column={name}" for name in labels if labels != ["label"]]
        if multi_label and len(self.labels) == 1:
            self.train_options.append(f"--label-separator={trained.label_separator or ','}")

        names = pool.columns if pool else []
        places = [column.place for column in Columns(pool, options).texts()] if pool else []
        # Texts in another number of columns are added whole, as the model read them.
        renamed = dict(zip(places, self.texts, strict=False))
        renamed = renamed if len(places) == len(self.texts) else {}
        self.dropped = [
            name
            for at, name in enumerate(names)
            if at not in places
            and (plain(name) in map(plain, self.labels) or LABEL_COLUMN.fullmatch(plain(name)))
        ]
        ours = [*self.texts, *self.labels]
        unique = unique_names([*ours, *names])[len(ours) :]
        self._kept = {
            renamed.get(at, unique[at]): at
            for at, name in enumerate(names)
            if name not in self.dropped
        }
        # By `pool_index` the readers know that the table has a header and the formula guard.
        self.columns = _at_numbers(list(dict.fromkeys([*self._kept, *ours, "pool_index"])), numbers)
        types = pool.schema.types if pool and pool.schema else ()
        self.types = {name: types[at] for name, at in self._kept.items() if types}

    def row(self, position: int, text: str, cells: Row | None) -> Row:
        values: dict[str, Any] = {"pool_index": position, self.texts[0]: text}
        values |= {name: cells[at] for name, at in self._kept.items() if cells}
        values |= dict.fromkeys(self.labels, NOT_LABELLED if self._multi_label else None)
        return [values.get(name) for name in self.columns]


def _at_numbers(columns: list[str], numbers: dict[int, str]) -> list[str]:
    """The columns with some moved to the given places, from 1, and empty ones to fill any gap."""
    others = iter([name for name in columns if name not in numbers.values()])
    places = range(1, max(numbers, default=0) + 1)
    return [*(numbers.get(at) or next(others, f"unused {at}") for at in places), *others]
