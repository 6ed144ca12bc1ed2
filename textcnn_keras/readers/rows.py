"""The text, label and weight of each row of a table, with a count of the rows that are skipped."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from operator import itemgetter
from typing import Any

from textcnn_keras.data.labels import NUMBER, check_soft_label
from textcnn_keras.errors import InputError
from textcnn_keras.limits import MAX_CLASSES, MAX_TEXT_CHARACTERS
from textcnn_keras.readers import labels
from textcnn_keras.readers.columns import Columns
from textcnn_keras.readers.labels import FORMULA_ERRORS, Label, one_or_many, score_of
from textcnn_keras.readers.names import is_known, is_label_name, plain
from textcnn_keras.readers.options import BY_NAME, ReadOptions, TrainingColumns, as_names
from textcnn_keras.readers.table import Row, Table, as_text, at_width, filled
from textcnn_keras.readers.totals import UNIT, is_total

BATCH_ROWS = 250
NO_LABEL, FORMULA_ERROR = "no label", "formula error as label"


@dataclass(frozen=True)
class Choice:
    """The columns that a table was read from, and those it had besides."""

    texts: tuple[str, ...]
    labels: tuple[str, ...]
    unused: tuple[str, ...]


@dataclass
class Batch:
    texts: list[str] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    unlabelled: list[str] = field(default_factory=list)


class LabelledRows:
    """Iterates once over batches of rows. `notes` and `skipped` are complete after that."""

    def __init__(self, table: Table, options: ReadOptions, earlier: Choice | None = None) -> None:
        """The columns of an `earlier` table of the data set are taken, if this one has them."""
        if not any(map(filled, table.head)):
            raise InputError(f"{table.name} has no rows of data. Check that it was saved whole.")
        given = options = _as_far_as_they_fit(options, table) if earlier else options
        if earlier and {*earlier.texts, *earlier.labels} <= set(table.columns):
            options = replace(options, text_columns=earlier.texts, label_column=earlier.labels)
        if BY_NAME in table.columns:
            options = replace(options, label_column=BY_NAME)
        columns = Columns(table, options)
        self.table, self.options = table, columns.options
        self.texts = columns.texts()
        self.labels = columns.labels(self.texts)
        self.weight = columns.named(options.weight_column) if options.weight_column else None
        if both := [column.name for column in self.labels if column in self.texts]:
            raise InputError(f"{both[0]!r} is given as both the text and the label column.")
        texts, names = (tuple(c.name for c in chosen) for chosen in (self.texts, self.labels))
        unused = tuple(name for name in table.columns if name not in texts + names)
        self.choice = Choice(texts, names, unused)
        if earlier and table.has_header and table.has_columns:
            self._check_against(earlier, given)
        self.skipped: Counter[str] = +Counter({"title above the header": table.title_rows})
        self._first_skipped = dict.fromkeys(self.skipped, 1)
        self._empty_texts = 0
        self._seen: Counter[str] = Counter()  # the label cells of the examples so far
        self._label_of_cell: dict[str, Label] = {}  # what each of those gave
        scores = not options.label_separator and any(map(labels.holds_scores, self.labels))
        self._are_tags = len(names) > 1 and (scores or any(map(labels.holds_marks, self.labels)))
        self._are_scores = len(names) == 1 and scores
        self._blank_is_no = all(0 not in map(score_of, c.values) for c in self.labels)

    @property
    def read_with(self) -> TrainingColumns:
        """A column's place says little about another file, so it counts only if it was given."""
        choice, named, options = self.choice, self.table.has_header, self.options
        texts = list(choice.texts) if named or options.text_columns else []
        has_label = BY_NAME not in choice.labels and (named or options.label_column)
        label = one_or_many(choice.labels) if has_label else None
        width = None if named else len(self.table.columns)
        return TrainingColumns(texts, label, options.label_separator, width)

    def _check_against(self, earlier: Choice, given: ReadOptions) -> None:
        """Refuse a guess that would mix two meanings in one data set."""
        choice, passed_over = self.choice, set(map(plain, earlier.unused))
        label, first = choice.labels[0], earlier.labels[0]
        if not given.text_columns and plain(choice.texts[0]) in passed_over:
            role, here, there = "text", choice.texts[0], earlier.texts[0]
        elif given.label_column or BY_NAME in (label, first):
            return
        elif plain(label) in passed_over:
            role, here, there = "label", label, first
        elif not is_label_name(label) and (
            new := [n for n in choice.unused if is_label_name(n) and plain(n) not in passed_over]
        ):
            role, here, there = "label", new[0], first
        else:
            return
        raise InputError(
            f"{self.table.name} would take its {role} from {here!r}, but the first file takes it "
            f"from {there!r}. Give the files the same columns, or choose one that all of them "
            f"have with --{role}-column."
        )

    def __iter__(self) -> Iterator[Batch]:
        if self.table.has_header or self.options.header is False:
            return self._batches()
        return self._checking_first_row(self._batches())

    def _batches(self) -> Iterator[Batch]:
        number = self.table.first_row
        while rows := list(islice(self.table.rows, BATCH_ROWS)):
            batch = self._all_at_once(rows) or self._one_by_one(rows, number)
            self._empty_texts += batch.texts.count("")
            number += len(rows)
            yield batch

    def _checking_first_row(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """A first row that comes again, and shares its label with no other, may be a header."""
        copies = with_its_label = 0
        for batch in batches:
            yield batch
            if batch.texts:
                if not copies:
                    text, label = batch.texts[0], batch.labels[0]
                # Each of the files that were joined may have had a byte-order mark.
                copies += batch.texts.count(text) + batch.texts.count(f"\ufeff{text}")
                with_its_label += batch.labels.count(label)
        if 1 < copies == with_its_label < max(self._seen.values()) / 2:
            raise InputError(
                f"{self.table.name}: the first row ({text[:30]!r}, {label!r}) comes {copies:,} "
                "times, like the header of files that were joined, and no other row has its "
                "label. Pass --header or --no-header."
            )

    def _all_at_once(self, rows: list[Row]) -> Batch | None:
        """Rows that all have a text and a label of an earlier example need no other look."""
        if len(self.texts + self.labels) > 2 or self.weight:
            return None
        try:
            cells = list(map(itemgetter(self.labels[0].place), rows))
            found = list(map(self._label_of_cell.__getitem__, cells))
            texts = list(map(itemgetter(self.texts[0].place), rows))
            is_odd = not all(texts) or self.texts[0].name in texts
            if is_odd or len("".join(texts)) > MAX_TEXT_CHARACTERS:
                return None
        except LookupError, TypeError:
            return None
        self._seen.update(cells)
        return Batch(texts, found)

    def _one_by_one(self, rows: list[Row], first_number: int) -> Batch:
        batch, name, places = Batch(), self.table.name, [column.place for column in self.texts]
        for number, row in enumerate(rows, first_number):
            whole = at_width(row, len(self.table.columns))
            cells = [whole[column.place] for column in self.labels]
            text, label = text_of(whole, places, name, number), self._label(cells)
            cell = as_text(cells[0])
            is_usual = text and label and cell in self._seen and text != self.texts[0].name
            if not is_usual and (reason := self._reason_to_skip(row, number, text, cell, label)):
                self.skipped[reason] += 1
                self._first_skipped.setdefault(reason, number)
                batch.unlabelled += [text] if text and reason in (NO_LABEL, FORMULA_ERROR) else []
                continue
            if isinstance(label, dict):
                check_soft_label(label, f"{name}, row {number}")
            if len(self._seen) < MAX_CLASSES:
                self._seen[cell] += 1
                self._label_of_cell[cell] = label
            batch.texts.append(text)
            batch.labels.append(label)
            if self.weight:
                batch.weights.append(_weight(whole[self.weight.place], name, number))
        return batch

    def _label(self, cells: list[Any]) -> Label:
        if self._are_tags:
            return labels.tags_of(self.choice.labels, cells, self._blank_is_no)
        if len(cells) > 1:
            return one_or_many([name for name in filled(cells) if name not in FORMULA_ERRORS]) or ""
        if self._are_scores and (text := as_text(cells[0]).strip()):
            return {"1": score_of(text), "0": 1 - score_of(text)}
        return labels.label_of(cells[0], self.options.label_separator)

    def _reason_to_skip(
        self, row: Row, number: int, text: str, cell: str, label: Label
    ) -> str | None:
        if not (cells := filled(row)):
            return "empty row"
        if len(row) <= max(c.place for c in [*self.texts, *self.labels, self.weight] if c):
            return "too few fields"
        if cell in FORMULA_ERRORS and len(self.labels) == 1:
            return FORMULA_ERROR
        if self.table.has_columns and self._is_header(cells, number, text, cell):
            return "repeated header"
        if self.table.is_grid and not (self._seen or text) and UNIT.fullmatch(cell):
            return "units under the header"
        if self.table.is_grid and self._seen and is_total(cells, text, cell, self._seen):
            return "totals row"
        return NO_LABEL if label == "" else None

    def _is_header(self, cells: list[str], number: int, text: str, cell: str) -> bool:
        if not self.table.has_header:  # it may lie below the rows that were searched for it
            return is_label_name(cell) and is_known(text[:100])
        names = set(map(plain, self.table.columns)) - {""}
        if plain(cell) not in names or not set(map(plain, cells)) <= names | {""} or len(cells) < 2:
            return False
        if plain(cell) == plain(self.labels[0].name):
            return True
        if len(set(map(plain, cells))) > 1 and not all(map(str.isdigit, cells)):
            raise InputError(
                f"{self.table.name}, row {number}: the header comes again with its columns in "
                "another order. Give the parts as separate files."
            )
        return False

    def notes(self) -> list[str]:
        texts, names = (" + ".join(map(repr, c)) for c in (self.choice.texts, self.choice.labels))
        chosen = f"; text from {texts}, label from {names}"
        chosen += ", whose scores are read as the probability of class 1" * self._are_scores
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


def _weight(cell: Any, name: str, number: int) -> float:
    text = as_text(cell).strip()
    if "," in text or not NUMBER.fullmatch(text) or not 0 <= float(text) < 1e38:
        raise InputError(
            f"{name}, row {number}: the weight is {cell!r}. "
            "Give every row a number of 0 or more, written with a decimal point."
        )
    return float(text)


def _as_far_as_they_fit(options: ReadOptions, table: Table) -> ReadOptions:
    """A later file may have plain `text` and `label` in place of the columns that were named."""
    names = set(map(plain, table.columns))

    def is_replaced(asked: Any, usual: str) -> bool:
        return usual in names and not any(n.isdigit() or plain(n) in names for n in as_names(asked))

    return replace(
        options,
        text_columns=() if is_replaced(options.text_columns, "text") else options.text_columns,
        label_column=None if is_replaced(options.label_column, "label") else options.label_column,
    )
