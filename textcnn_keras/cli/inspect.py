"""`inspect`: how the data was read, and what might be wrong with it."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from textcnn_keras.cli.reading import dataset_option, read_options, read_parts
from textcnn_keras.cli.settings import json_option
from textcnn_keras.escapes import printable
from textcnn_keras.readers.options import ReadOptions

if TYPE_CHECKING:
    from textcnn_keras.data.audit import Audit
    from textcnn_keras.data.examples import Examples

SHOWN_CLASSES = 20
SHOWN_ROWS = 3


@click.command("inspect")
@click.argument("data", nargs=-1)
@click.option("--test", metavar="FILE", help="A test set, to check for overlap with DATA.")
@dataset_option
@read_options
@json_option
def command(
    data: tuple[str, ...],
    test: str | None,
    dataset: str | None,
    read_options: ReadOptions,
    as_json: bool,
) -> None:
    """Show how DATA is read, and audit it before training.

    DATA is one or more files, a folder with a folder for each class, or - for standard input.
    """
    from textcnn_keras.data.audit import audit

    train, held_out = read_parts(data, test, dataset, read_options)
    found = audit(train.examples, held_out.examples if held_out else None)
    if as_json:
        for warning in found.warnings:
            click.echo(warning, err=True)
        left_out = {"skipped": train.skipped, "unlabelled": len(train.unlabelled)}
        click.echo(json.dumps(asdict(found) | left_out))
    else:
        click.echo("\n\n".join(filter(None, _sections(found, train.examples))))


def _sections(found: Audit, examples: Examples) -> list[str]:
    summary = f"{found.rows:,} rows, {len(found.labels):,} classes"
    summary += ", multi-label" if found.multi_label else ""
    summary += f"; {found.test.rows:,} test rows" if found.test else ""
    lengths = "Characters per text: {min:,} to {max:,}, median {median:,}, 95% within {p95:,}"

    by_size = sorted(found.labels.items(), key=lambda item: -item[1])
    classes = [
        f"{n:>11,} {n / found.rows:>6.1%}  {printable(name)}" for name, n in by_size[:SHOWN_CLASSES]
    ]
    if len(by_size) > SHOWN_CLASSES:
        classes.append(f"{'':20}and {len(by_size) - SHOWN_CLASSES:,} more; --json lists them all")

    spread = sorted({at * (found.rows - 1) // (SHOWN_ROWS - 1) for at in range(SHOWN_ROWS)})
    rows = [
        f"  {', '.join(map(printable, examples.labels.names(row)))}: {examples.texts[row][:80]!r}"
        for row in spread
    ]
    return [
        f"{summary}\n{lengths.format_map(found.characters)}",
        "\n".join(classes),
        "\n".join(["Some rows as they were read:", *rows]),
        "\n".join(found.warnings) or "No empty texts, duplicates or doubtful labels.",
    ]
