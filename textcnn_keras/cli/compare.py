"""`compare`: two saved models on the same labelled texts."""

import json
import sys
from typing import TYPE_CHECKING

import click

from textcnn_keras.cli.printing import abstention, print_table, shortened
from textcnn_keras.cli.reading import read, read_options
from textcnn_keras.cli.settings import json_option
from textcnn_keras.escapes import printable
from textcnn_keras.readers.options import ReadOptions

if TYPE_CHECKING:
    from textcnn_keras.selection.comparison import Comparison

SHOWN_CLASSES, SHOWN_ROWS, SHOWN_CHARACTERS = 20, 10, 60


@click.command("compare")
@click.argument("old")
@click.argument("new")
@click.argument("data", metavar="TEST...", nargs=-1, required=True)
@click.option(
    "--fail-on-regression",
    is_flag=True,
    help="Exit with status 1 if NEW is worse by more than chance.",
)
@click.option(
    "--tolerance",
    type=float,
    metavar="SHARE",
    help="The loss that is never a regression. [default: 0.005, half a point]",
)
@json_option
@read_options
def command(
    old: str,
    new: str,
    data: tuple[str, ...],
    fail_on_regression: bool,
    tolerance: float | None,
    as_json: bool,
    read_options: ReadOptions,
) -> None:
    """Compare the models in the folders OLD and NEW on the labelled texts in TEST."""
    from textcnn_keras.loading import load
    from textcnn_keras.selection.comparison import TOLERANCE, compare_examples

    before, after = load(old), load(new)
    test = read(data, read_options.for_model(after.trained.read_with or before.trained.read_with))
    found = compare_examples(before, after, test, TOLERANCE if tolerance is None else tolerance)
    if as_json:
        click.echo(json.dumps(found.summary()))
    else:
        _print_details(found)
        _print_verdict(found)
    if fail_on_regression and found.regressed:
        sys.exit(1)


def _print_details(found: Comparison) -> None:
    moved = [(name, c) for name, c in found.classes.items() if c.old_f1 != c.new_f1 or c.broke]
    moved.sort(key=lambda item: -abs(item[1].new_f1 - item[1].old_f1))
    if moved:
        click.echo(f"Classes that changed: {len(moved):,}. The largest changes:")
        rows = [(name, c.rows, c.old_f1, c.new_f1, c.broke, c.fixed) for name, c in moved]
        print_table(["class", "rows", "old F1", "new F1", "broke", "fixed"], rows[:SHOWN_CLASSES])
    for verb, changed in {"broke": found.broke, "were fixed": found.fixed}.items():
        more = " --json lists them all." * (len(changed) > SHOWN_ROWS)
        click.echo(f"\nRows that {verb}: {len(changed):,}.{more}")
        if shown := [
            (shortened(c.text, SHOWN_CHARACTERS), c.label, c.old, c.new)
            for c in changed[:SHOWN_ROWS]
        ]:
            print_table(["text", "label", "old", "new"], shown, text_columns=4)


def _print_verdict(found: Comparison) -> None:
    parts = {
        "all rows": found.overall,
        "shared classes": found.shared_classes,
        "new classes": found.new_classes,
        "dropped classes": found.dropped_classes,
    }
    rows = []
    for title, part in parts.items():
        if part:
            points = "{:+.1f} ({:+.1f} to {:+.1f})".format(
                *(100 * share for share in (part.difference, *part.interval))
            )
            rows.append((title, f"{part.rows:,}", f"{part.old:.1%}", f"{part.new:.1%}", points))
    click.echo()
    print_table([found.measure, "rows", "old", "new", "points (95% interval)"], rows)
    click.echo()
    for title, figures in {"Old": found.old, "New": found.new}.items():
        if "coverage" in figures:
            click.echo(f"{title}: {abstention(figures)}")
    for line in [f"Regression: {loss}" for loss in found.regressions] or ["No regression."]:
        click.echo(printable(line))
