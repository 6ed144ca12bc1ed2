"""Which columns hold the text and the label: by request, then by name, then by content."""

from dataclasses import replace

from textcnn_keras.errors import InputError
from textcnn_keras.readers import names
from textcnn_keras.readers.labels import holds_marks, holds_scores
from textcnn_keras.readers.names import LABEL_CODE_NAMES, LABEL_NAMES, TEXT_NAMES, plain
from textcnn_keras.readers.options import BY_NAME, ReadOptions, as_names
from textcnn_keras.readers.source import HEAD_ROWS
from textcnn_keras.readers.table import Column, Table, columns_of, filled


class Columns:
    """Chooses among the columns of one table."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table = table
        rows = [row for row in table.head if filled(row)]
        self.all = columns_of(table.columns, rows)
        self.options = options = self._as_in_training(options)
        asked = [self.named(name) for name in options.columns]
        self._free = [column for column in self.all if column not in asked]
        # Ids, dates and the nearly empty columns that spreadsheets leave are never guessed.
        self._guessable = [
            column
            for column in self._free
            if len(column.values) > len(rows) / 4
            and not (names.is_bookkeeping(column.name) or column.dates)
        ]

    def _as_in_training(self, options: ReadOptions) -> ReadOptions:
        """The options, with the columns that the model was trained on where they name none."""
        trained, table = options.trained_on, self.table
        width = None if table.has_header else len(self.all)
        if width != trained.width or not table.has_columns:
            return options
        asked = [self.named(name) for name in options.columns]
        found = [self._find(name) for name in trained.text_columns]
        texts = [column for column in found if column and column not in asked]
        by_place_alone = width and all(column.numeric for column in texts)  # such as ids
        if texts and not options.text_columns and not by_place_alone:
            if len(texts) < len(found):
                raise InputError(
                    f"The model was trained on {' + '.join(map(repr, trained.text_columns))}, "
                    f"but {table.name} has only some of those columns. Add the others, or name "
                    f"the ones to read with --text-column:\n{_listing(self.all)}"
                )
            options = replace(options, text_columns=tuple(column.name for column in texts))
            asked += texts
        labels = [self._find(name) for name in as_names(trained.label_column)]
        has_labels = len(self.all) > 1 and all(c and c not in asked for c in labels)
        if has_labels and not options.label_column:
            options = replace(options, label_column=[column.name for column in labels if column])
        return options

    def _find(self, name: str) -> Column | None:
        found = [column for column in self.all if column.name == name]
        found += [column for column in self.all if plain(column.name) == plain(name) != ""]
        found += [column for column in self.all if column.name == f"label.{name}"]
        return found[0] if found else None

    def named(self, name: str) -> Column:
        found = self._find(name) or next((c for c in self.all if str(c.place + 1) == name), None)
        if not found:
            raise InputError(
                f"{self.table.name} has no column {name!r}. Give the name or the number of one "
                f"of these:\n{_listing(self.all)}"
            )
        return found

    def texts(self) -> list[Column]:
        if self.options.text_columns:
            return [self.named(name) for name in self.options.text_columns]
        if self.table.columns[1:] in ([], [BY_NAME]):
            return self.all[:1]
        named = self._called({"text"}) or [c for c in self._called(TEXT_NAMES) if not c.numeric]
        found = named or self._prose()
        for column in found:
            self._check_not_split(column)
        return [self._only(found, "text")]

    def _prose(self) -> list[Column]:
        """The columns that look most like texts."""
        found = [column for column in self._guessable if not column.numeric]
        found = [c for c in found if plain(c.name.split(".")[0]) not in LABEL_NAMES]
        if len(self.options.trained_on.text_columns) > 1:  # any of them may be a part
            return [column for column in found if column.wordy or not column.repeats] or found
        found = [column for column in found if column.wordy] or found
        found = [column for column in found if not column.repeats] or found
        if all(column.wordy and column.unique for column in found):
            return found  # two columns of prose are the user's choice, whatever their lengths
        longest = max(column.length for column in found)
        return [column for column in found if column.length > longest / 3]

    def _check_not_split(self, text: Column) -> None:
        """Refuse to leave out a column that could be the start or the end of the text."""
        for place in {text.place - 1, text.place}.intersection(self.table.doubtful_commas):
            left, right = self.all[place : place + 2]
            other = left if text is right else right
            labels = [] if self.options.label_column else self.label_candidates([text])
            if other in self._free and other not in labels:
                raise InputError(
                    f"{self.table.name} has no header and no quotes, so the comma between these "
                    f"columns could be part of the text:\n{_listing([left, right])}\nIf it is, put "
                    f"quotes around the texts, or pass --text-column {place + 1} --text-column "
                    f"{place + 2}. If not, pass only --text-column {text.place + 1}."
                )

    def label_candidates(self, texts: list[Column]) -> list[Column]:
        found = self._called({"label", "labels"}) or self._called(LABEL_NAMES)
        found = found or [column for column in self._called(LABEL_CODE_NAMES) if not column.unique]
        found = found or [column for column in self._free if column.name.startswith("label.")]
        found = [column for column in found if column not in texts]
        if not found:
            found = [column for column in self._guessable if column not in texts]
            found = [c for c in found if holds_scores(c) or not (c.unique or _counts_up(c))]
            found = [column for column in found if column.repeats] or found
            if len(self.table.head) < HEAD_ROWS:  # a longer file may be sorted by its label
                found = [column for column in found if len(set(column.values)) > 1] or found
        return found

    def labels(self, texts: list[Column]) -> list[Column]:
        """One column, or one for each tag."""
        if self.options.label_column:
            return [self.named(name) for name in as_names(self.options.label_column)]
        found = self.label_candidates(texts)
        tags = [c for c in self._free if holds_marks(c) and not names.is_bookkeeping(c.name)]
        is_plain = any(names.is_label_name(c.name) or c not in tags for c in found)
        is_binary = len(found) == 1 and len(set(found[0].values)) > 1
        if self.table.has_header and len(tags) > 1 and not (is_plain or is_binary):
            return tags
        # Where codes come with their names, the names make the better labels.
        if len(found) == 1 and found[0].numeric:
            name = plain(found[0].name)
            stem = name.rpartition("_")[0] if name in LABEL_CODE_NAMES else name
            spelled = self._called({f"{stem}_{end}" for end in ("desc", "name", "text")})
            found += [column for column in spelled if _pair_up(column, found[0])][:1]
        if len(found) == 2 and found[0].numeric != found[1].numeric and _pair_up(*found):
            found = [column for column in found if not column.numeric]
        return [self._only(found, "label")]

    def _called(self, wanted: set[str] | frozenset[str]) -> list[Column]:
        return [column for column in self._free if plain(column.name) in wanted]

    def _only(self, found: list[Column], role: str) -> Column:
        if len(found) == 1:
            return found[0]
        doubt = "several columns could hold" if found else "no column seems to hold"
        split = "" if len(self.all) > 1 else ", or pass --separator if the rows were not split"
        raise InputError(
            f"{self.table.name} ({self.table.description}): {doubt} the {role}. "
            f"Choose by name or number with --{role}-column, which can repeat{split}:\n"
            + _listing(found or self.all)
        )


def _pair_up(one: Column, other: Column) -> bool:
    """Whether each value of one column always comes with the same value of the other."""
    pairs = set(zip(one.values, other.values, strict=False))
    return len(pairs) == len(set(one.values)) == len(set(other.values))


def _counts_up(column: Column) -> bool:
    """Whether the column numbers the rows."""
    numbers = [str(number) for number in range(len(column.values) + 1)]
    return len(column.values) > 3 and column.values in (numbers[:-1], numbers[1:])


def _listing(columns: list[Column]) -> str:
    return "\n".join(
        f"  {column.place + 1}  {column.name!r}: "
        + (", ".join(repr(value[:30]) for value in column.values[:2]) or "empty")
        for column in columns[:30]
    )
