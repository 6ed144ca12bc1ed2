"""The command line. Each command parses, calls one library function and prints."""

import atexit
import gc
import importlib
import io
import sys
from collections.abc import Sequence

import click

from textcnn_keras.errors import InputError, needs_full_install
from textcnn_keras.version import VERSION

COMMANDS = [
    "train",
    "inspect",
    "predict",
    "evaluate",
    "compare",
    "info",
    "explain",
    "suspects",
    "suggest",
    "cross-validate",
    "tune",
    "export",
    "serve",
]


class Commands(click.Group):
    """Imports a command's module only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        return importlib.import_module(f"{__name__}.{name.replace('-', '_')}").command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, message="%(prog)s %(version)s")
def textcnn() -> None:
    """Train a TextCNN on your file, then predict, explain, export or serve."""


def main(arguments: Sequence[str] | None = None) -> None:
    # TensorFlow makes a million lasting objects, and looking for garbage among them takes seconds.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A file or a pipe gets UTF-8 whatever the code page. A terminal shows what it can.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        with needs_full_install():
            textcnn(arguments, prog_name="textcnn")
    except (InputError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
