"""`suggest`: a table of the rows to label next."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from textcnn_keras.cli.destination import check_table_path, table_option
from textcnn_keras.cli.printing import command_line
from textcnn_keras.cli.reading import read_unlabelled, unlabelled_read_options
from textcnn_keras.errors import InputError
from textcnn_keras.readers.options import ReadOptions

if TYPE_CHECKING:
    from textcnn_keras.readers.unlabelled import Chunk

NOTE_EVERY_ROWS = 250_000


@click.command("suggest")
@click.argument("folder", metavar="DIR")
@click.argument("pool", default="-")
@click.option("-n", type=click.IntRange(1), default=200, metavar="N", help="Rows. [default: 200]")
@table_option(required=True)
@unlabelled_read_options
def command(folder: str, pool: str, n: int, out: Path, read_options: ReadOptions) -> None:
    """Choose the rows of POOL whose labels would teach the model in DIR the most.

    They are written with a label column to fill in. Without POOL, texts come from standard input.
    """
    from textcnn_keras.loading import load
    from textcnn_keras.selection.suggestions import choose
    from textcnn_keras.writers.labelling import NOT_LABELLED, LabellingSheet
    from textcnn_keras.writers.tables import saving_rows

    check_table_path(out, [pool])
    model = load(folder)
    if _holds_labels(out, model.trained.read_with):
        raise InputError(f"{out} has labels in it, which would be lost. Choose another --out.")
    records = read_unlabelled(pool, options := read_options.for_model(model.trained.read_with))
    sheet = LabellingSheet(records.table, options, model.multi_label)
    with saving_rows(out, sheet.columns, sheet.types) as rows:
        if not (chosen := choose(model, _counted(records.chunks), n)):
            raise InputError("The pool has no texts. Check the file, and its --text-column.")
        rows += [sheet.row(found.position, found.text, found.row) for found in chosen]

    for note in records.table.notes if records.table else ():
        click.echo(note, err=True)
    if sheet.dropped:
        click.echo(f"Left out the pool's labels: {', '.join(map(repr, sheet.dropped))}.", err=True)
    click.echo(f"Wrote {len(rows):,} rows to {out}, the most useful first.")
    columns = ", ".join(map(repr, sheet.labels))
    click.echo(f"Fill in {columns}. Rows that you leave alone count as unlabelled.")
    if len(sheet.labels) > 1:
        click.echo("Fill them in as in the training file, such as with 1 and 0.")
    elif model.multi_label:
        click.echo(f"Replace {NOT_LABELLED} with a row's labels, or with nothing if none applies.")
    click.echo(
        "Then train on it, with any earlier labelled files and --descriptions that you used:"
    )
    used_pool = pool != "-" and model.trained.provenance.get("data", {}).get("unlabelled_texts")
    again = ["--unlabelled", pool] if used_pool else []
    click.echo(f"  {command_line('train', out, *sheet.train_options, *again)}")


def _holds_labels(path: Path, read_with: dict[str, Any] | None) -> bool:
    from textcnn_keras.readers.labelled import read_examples

    try:
        return path.is_file() and bool(read_examples(path, ReadOptions().for_model(read_with)))
    except InputError:  # it has no labelled rows
        return False


def _counted(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    done = 0
    for chunk in chunks:
        yield chunk
        done += len(chunk.texts)
        if done % NOTE_EVERY_ROWS < len(chunk.texts):
            click.echo(f"Scored {done:,} rows.", err=True)
