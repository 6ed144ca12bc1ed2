"""The options and steps that every command with a data file shares."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partial, wraps
from typing import TYPE_CHECKING, Any

import click

from textcnn_keras.data.datasets import DATASETS, load_dataset
from textcnn_keras.errors import InputError
from textcnn_keras.readers.options import ReadOptions

if TYPE_CHECKING:
    from textcnn_keras.data.examples import Examples
    from textcnn_keras.readers.labelled import Reading
    from textcnn_keras.readers.unlabelled import Unlabelled

type Command = Callable[..., Any]


def _separator(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    """Most shells make a tab hard to type."""
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(value, value) if value else None


TEXT_OPTIONS = [
    click.option(
        "--text-column",
        "text_columns",
        multiple=True,
        metavar="NAME",
        help="The column of texts, by name or number from 1. Repeat it to join several.",
    ),
    click.option(
        "--separator",
        callback=_separator,
        help="The column delimiter, such as ';' or tab. With none, each line is one text.",
    ),
    click.option("--header/--no-header", default=None, help="Whether a row names the columns."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook to read."),
    click.option("--split", metavar="NAME", help="The split of a JSON file, such as test."),
    click.option("--encoding", metavar="NAME", help="Such as gb18030. Detected by default."),
]
LABEL_OPTIONS = [
    click.option(
        "--label-column",
        multiple=True,
        metavar="NAME",
        help="The column of labels, or :name for file names. Repeat it if each tag has its own.",
    ),
    click.option(
        "--label-separator", callback=_separator, help="The delimiter between labels in one cell."
    ),
    click.option("--weight-column", metavar="NAME", help="A column of weights for the rows."),
]
dataset_option = click.option(
    "--dataset", type=click.Choice(list(DATASETS)), help="A named data set, in place of DATA."
)


def _with_read_options(options: Sequence[Command], function: Command) -> Command:
    """Adds the options, and hands them over as one `read_options` argument."""

    @wraps(function)
    def command(**given: Any) -> Any:
        chosen = {f.name: given.pop(f.name) for f in fields(ReadOptions) if f.name in given}
        return function(read_options=ReadOptions(**chosen), **given)

    for option in reversed(options):
        command = option(command)
    return command


read_options = partial(_with_read_options, [TEXT_OPTIONS[0], *LABEL_OPTIONS, *TEXT_OPTIONS[1:]])
unlabelled_read_options = partial(_with_read_options, TEXT_OPTIONS)


def read(paths: Sequence[str], options: ReadOptions) -> Examples:
    return reading_of(paths, options).examples


def reading_of(
    paths: Sequence[str], options: ReadOptions, like: Reading | None = None, split: str = "dev"
) -> Reading:
    """Read examples, and tell the user how they were read.

    Rows that are held out come with the training rows as `like`, and with the `split` to take.
    """
    from textcnn_keras.readers.labelled import read_examples

    if like:  # weights steer training, so a validation or test file need not have them
        options = replace(options, weight_column=None, split=split)
    reading = read_examples(paths, options, like)
    click.echo("\n".join(reading.notes), err=True)
    return reading


def read_unlabelled(path: str, options: ReadOptions) -> Unlabelled:
    """Open texts without labels, and tell the user how they are read."""
    from textcnn_keras.readers.unlabelled import open_unlabelled

    if path == "-" and sys.stdin.isatty():
        click.echo("Type a text and press Enter. Ctrl-D ends.", err=True)
    records = open_unlabelled(path, options)
    if records.note:
        click.echo(records.note, err=True)
    return records


def read_parts(
    data: Sequence[str], test: str | None, dataset: str | None, options: ReadOptions
) -> tuple[Reading, Reading | None]:
    """The training and test parts that DATA, --test and --dataset name. By default, the sample."""
    if data and dataset:
        raise InputError("Give either DATA or --dataset, not both.")
    train, named_test = (reading_of(data, options), None) if data else _named(dataset or "sample")
    return train, reading_of([test], options, train, "test") if test else named_test


def warn_of_labels(examples: Examples) -> None:
    """Tell the user if the labels look mistyped."""
    from textcnn_keras.data.audit import label_warnings

    for warning in label_warnings(examples.labels):
        click.echo(warning, err=True)


def _named(name: str) -> tuple[Reading, Reading | None]:
    from textcnn_keras.data.examples import Examples
    from textcnn_keras.readers.labelled import Reading

    named = load_dataset(name)
    click.echo(f"Data set {name}: {named.credit}.", err=True)
    train = Reading(Examples.of(named.texts, named.labels), [], {})
    if named.test_texts is None or named.test_labels is None:
        return train, None
    return train, Reading(Examples.of(named.test_texts, named.test_labels), [], {})
