"""`export`: a saved model for another runtime."""

from pathlib import Path

import click


@click.command("export")
@click.argument("folder", metavar="DIR")
@click.argument("destination", metavar="[OUT]", required=False)
@click.option("--out", metavar="OUT", help="The folder to write. [default: DIR-FORMAT]")
@click.option("--format", type=click.Choice(["savedmodel", "onnx", "litert"]), default="savedmodel")
def command(folder: str, destination: str | None, out: str | None, format: str) -> None:
    """Write the model in DIR to the folder OUT, for another runtime."""
    from textcnn_keras.export import export
    from textcnn_keras.store import read_model

    out = out or destination or f"{Path(folder).resolve()}-{format}"
    export(read_model(folder), out, format)
    click.echo(f"Wrote {out}.")
