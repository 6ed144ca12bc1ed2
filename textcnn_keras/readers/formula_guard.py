"""The apostrophe that keeps a spreadsheet from running a CSV cell as a formula."""

import re
from dataclasses import replace

from textcnn_keras.data.labels import NUMBER
from textcnn_keras.readers.table import Row, Table

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
SIGNS = "=+-@/ \t\r"  # alone, as in the labels + and -, they compute nothing
# A column that `predict`, `suspects` or `suggest` adds to each table that it writes.
OUR_COLUMN = re.compile(r"(predicted_)*probability|suggested_probability|pool_index")


def needs_guard(cell: str) -> bool:
    """Also true of a cell that looks guarded already, so that reading can undo the guard."""
    text = cell.lstrip("'")
    is_formula = text.startswith(FORMULA_STARTS) and not NUMBER.fullmatch(text)
    return is_formula and bool(text.strip(SIGNS))


def without_guard(table: Table) -> Table:
    """Undo the guard in a table that we wrote. In any other, an apostrophe is part of its text."""
    if not any(map(OUR_COLUMN.fullmatch, table.columns)):
        return table
    return replace(table, columns=_unguarded(table.columns), rows=map(_unguarded, table.rows))


def _unguarded(row: Row) -> list[str]:
    return [cell[1:] if cell.startswith("'") and needs_guard(cell) else cell for cell in row]
