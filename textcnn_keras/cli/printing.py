"""Results as a terminal shows them."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from textcnn_keras.escapes import printable

if TYPE_CHECKING:
    from textcnn_keras.metrics import Scores


def command_line(*words: Any) -> str:
    """A command of ours, quoted so that it can be pasted into the user's shell."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join([_python(), "-m", "textcnn_keras", *map(str, words)])


def _python() -> str:
    """`make train` does not activate its environment, so plain `python` may be another one."""
    ours, here = Path(sys.executable), Path.cwd()
    if Path(shutil.which("python") or "").parent == ours.parent:
        return "python"
    return str(ours.relative_to(here) if here in ours.parent.parents else ours)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: int = 1
) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for index, name in enumerate(header):
        table.add_column(name, justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(f"{c:.3f}" if isinstance(c, float) else printable(c)) for c in row))
    Console().print(table)


def headline(scores: Scores) -> str:
    measure, score = scores.headline
    shown = f"{score:.3f}" if scores.multi_label else f"{score:.1%}"
    return f"{measure} {shown}, macro F1 {scores.macro_f1:.3f}"


def abstention(figures: dict[str, Any]) -> str:
    names = {
        "coverage": "Coverage",
        "precision": "precision",
        "in_scope_accuracy": "in-scope accuracy",
        "out_of_scope_recall": "out-of-scope recall",
    }
    known = [key for key in names if figures[key] is not None]
    return ", ".join(f"{names[key]} {figures[key]:.1%}" for key in known)


def print_scores(title: str, scores: Scores, warnings: Iterable[str]) -> None:
    rows = [(name, *figures.values()) for name, figures in scores.per_class().items()]
    in_play = compress(rows, scores.actual + scores.predicted)
    print_table(["class", "precision", "recall", "F1", "rows"], in_play)
    if scores.coverage and scores.abstains:
        curve = scores.coverage.curve()
        names = [name for name, value in curve[0].items() if value is not None]
        click.echo()
        header = [name.replace("_", " ") for name in ["confidence", *names[1:]]]
        print_table(header, ([point[name] for name in names] for point in curve), text_columns=0)
    click.echo(f"\n{title}: {headline(scores)}, {len(scores.right_rows):,} rows")
    spelled = "{:.3f} to {:.3f}" if scores.multi_label else "{:.1%} to {:.1%}"
    click.echo(f"95% interval of {scores.headline[0]}: {spelled.format(*scores.ratio.interval())}")
    if scores.abstains:
        click.echo(abstention(scores.figures()))
    for warning in warnings:
        click.echo(f"Warning: {printable(warning)}")


def note_unseen_labels(scores: Scores, known: int) -> None:
    if unseen := scores.classes[known:].tolist():
        names = printable(", ".join(map(str, unseen[:10])))
        click.echo(f"Labels not seen in training count as errors: {names}.", err=True)
