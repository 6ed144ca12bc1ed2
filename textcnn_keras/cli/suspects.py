"""`suspects`: a table of likely wrong labels to review."""

from pathlib import Path
from typing import Any

import click

from textcnn_keras.cli.cross_validate import folds_option
from textcnn_keras.cli.destination import check_table_path, table_option
from textcnn_keras.cli.printing import print_table, shortened
from textcnn_keras.cli.reading import read, read_options, warn_of_labels
from textcnn_keras.cli.settings import setting_options
from textcnn_keras.readers.options import ReadOptions

SHOWN_ROWS, SHOWN_CHARACTERS = 10, 80


@click.command("suspects")
@click.argument("data", nargs=-1, required=True)
@table_option(required=True)
@folds_option
@read_options
@setting_options
def command(
    data: tuple[str, ...],
    out: Path,
    folds: int,
    read_options: ReadOptions,
    settings: dict[str, Any],
) -> None:
    """List the rows of DATA whose labels look wrong, the most doubtful first."""
    from textcnn_keras.selection.suspects import Suspect, rank_suspects
    from textcnn_keras.writers.tables import saving_rows

    check_table_path(out, data)
    examples = read(data, read_options)
    warn_of_labels(examples)
    columns = list(Suspect._fields)
    with saving_rows(out, columns, {}) as rows:
        suspects = rank_suspects(examples, folds, settings)
        rows += [
            (row + 1, text, label, suggested, *(round(p, 6) for p in probabilities))
            for row, text, label, suggested, *probabilities in suspects
        ]
    shown = [
        (row, shortened(text, SHOWN_CHARACTERS), *rest[:2])
        for row, text, *rest in rows[:SHOWN_ROWS]
    ]
    print_table(columns[:4], shown, text_columns=4)
    click.echo(f"\nThe model disagrees with {len(rows):,} of {len(examples):,} rows. See {out}.")
