"""`predict`: one result for each line or row."""

import sys
from pathlib import Path

import click

from textcnn_keras.cli.destination import check_table_path, table_option
from textcnn_keras.cli.reading import read_unlabelled, unlabelled_read_options
from textcnn_keras.errors import InputError
from textcnn_keras.readers.options import ReadOptions


@click.command("predict")
@click.argument("folder", metavar="DIR")
@click.argument("file", default="-")
@table_option()
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each record.")
@click.option("--top-k", type=click.IntRange(1), metavar="K", help="Give the K likeliest labels.")
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    metavar="P",
    help="Give no label whose probability is under P.",
)
@click.option(
    "--formula-guard/--no-formula-guard",
    default=True,
    help="In CSV and TSV, put ' before a cell that a spreadsheet would run. [default: on]",
)
@unlabelled_read_options
def command(
    folder: str,
    file: str,
    out: Path | None,
    as_json: bool,
    top_k: int | None,
    threshold: float | None,
    formula_guard: bool,
    read_options: ReadOptions,
) -> None:
    """Label each line or row of FILE with the model in DIR.

    Without FILE, texts come from standard input, and each line is labelled as it comes.
    """
    from textcnn_keras.loading import load
    from textcnn_keras.writers.formatter import Formatter
    from textcnn_keras.writers.predictions import print_predictions, save_predictions

    if out:
        check_table_path(out, [file])
    if out and as_json and out.suffix.lower() not in (".jsonl", ".json"):
        raise InputError(f"--json does not go with --out {out}. Drop it, or end --out in .jsonl.")
    formatter = Formatter(model := load(folder), top_k, threshold)
    records = read_unlabelled(file, read_options.for_model(model.trained.read_with))
    if out:
        guarded = save_predictions(records, formatter, out, formula_guard)
        click.echo(f"Wrote {out}.", err=True)
    else:
        guarded = print_predictions(records, formatter, sys.stdout.buffer, as_json, formula_guard)
    if guarded:
        click.echo(
            f"Cells that a spreadsheet would run as formulas gained a leading ': {guarded:,}. "
            "If a program will read the output, pass --no-formula-guard.",
            err=True,
        )
    for note in records.table.notes if records.table else ():
        click.echo(note, err=True)
