"""What a user can say about a file, where finding it out is not enough."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from textcnn_keras.readers.names import plain

WHOLE_LINES = "none"  # as a separator: each line is one text
BY_NAME = ":name"  # as a label column: the name of each file or folder


def as_names(columns: str | Sequence[str] | None) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns or ())


@dataclass(frozen=True)
class TrainingColumns:
    """How a model's training file was read. Its fields are `Examples.read_with`."""

    text_columns: Sequence[str] = ()
    label_column: str | Sequence[str] | None = None
    label_separator: str | None = None
    width: int | None = None  # of a file without a header, whose columns are known only by place

    def __post_init__(self) -> None:
        words = [*self.text_columns, *as_names(self.label_column), self.label_separator or ""]
        if isinstance(self.text_columns, str) or not all(isinstance(w, str) for w in words):
            raise TypeError("columns and separators are strings")


NO_MODEL = TrainingColumns()


@dataclass(frozen=True)
class ReadOptions:
    """Columns are given by name, in any letter case, or by number from 1."""

    text_columns: tuple[str, ...] = ()
    label_column: str | Sequence[str] | None = None  # several, where each tag has its own
    separator: str | None = None
    encoding: str | None = None
    label_separator: str | None = None
    weight_column: str | None = None
    header: bool | None = None
    sheet: str | None = None
    split: str | None = None
    trained_on: TrainingColumns = NO_MODEL

    def for_model(self, read_with: dict[str, Any] | None) -> ReadOptions:
        """Where these options leave a choice, read a file as a model's training file was read."""
        trained_on = TrainingColumns(**read_with or {})
        separator = self.label_separator or trained_on.label_separator
        return replace(self, label_separator=separator, trained_on=trained_on)

    @property
    def columns(self) -> list[str]:
        """Every column that was asked for."""
        return [*self.text_columns, *as_names(self.label_column), *as_names(self.weight_column)]

    @property
    def expected_names(self) -> set[str]:
        """Those that a header would show, in their plain form."""
        trained = self.trained_on
        known = [] if trained.width else [*trained.text_columns, *as_names(trained.label_column)]
        return {plain(name) for name in self.columns + known if not name.isdigit()} - {""}

    @property
    def states_layout(self) -> bool:
        """Whether the user has said how the lines divide, so that it is not guessed."""
        return bool(self.separator or self.columns or self.header)


AUTOMATIC = ReadOptions()
