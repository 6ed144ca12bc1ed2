"""`export`: a saved model for another runtime."""

from pathlib import Path

import click

from textcnn_keras.cli.printing import headline, note_unseen_labels
from textcnn_keras.cli.reading import read, read_options
from textcnn_keras.errors import InputError
from textcnn_keras.readers.options import ReadOptions

FORMATS = ["savedmodel", "serving", "onnx", "litert", "textcnn"]


@click.command("export")
@click.argument("folder", metavar="DIR")
@click.argument("destination", metavar="[OUT]", required=False)
@click.option("--out", metavar="OUT", help="The folder to write. [default: DIR-FORMAT]")
@click.option("--format", type=click.Choice(FORMATS), default="savedmodel", show_default=True)
@click.option("--max-size", metavar="SIZE", help="Shrink the model until OUT fits, such as in 2MB.")
@click.option("--test", metavar="FILE", help="Labelled texts, to score it before and after.")
@read_options
def command(
    folder: str,
    destination: str | None,
    out: str | None,
    format: str,
    max_size: str | None,
    test: str | None,
    read_options: ReadOptions,
) -> None:
    """Write the model in DIR to the folder OUT, for another runtime or in a smaller size.

    serving adds a SavedModel to OUT as its next version. textcnn is a model folder for `load`.
    """
    from textcnn_keras.export import export
    from textcnn_keras.sizes import spelled_size
    from textcnn_keras.store import read_model

    if out and destination:
        raise InputError("Name the folder to write once: as OUT, or with --out.")
    out = out or destination or f"{Path(folder).resolve()}-{format}"
    model = read_model(folder)
    rows = read([test], read_options.for_model(model.read_with)) if test else None
    done = export(model, out, format, max_size, rows)
    click.echo(
        f"Wrote {done.folder}: {spelled_size(done.size)}, "
        f"with {done.tokens:,} of {len(model.tokenizer):,} tokens "
        f"and {done.dimensions} of {model.settings.embedding_dim} dimensions."
    )
    if done.before and done.after:
        note_unseen_labels(done.after, len(model.classes))
        for title, scores in {"Before:": done.before, "After:": done.after}.items():
            click.echo(f"{title:7} {headline(scores)}")
    elif max_size:
        click.echo("To see what that size costs in accuracy, add --test FILE.", err=True)
