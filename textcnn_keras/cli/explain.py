"""`explain`: the phrases behind a label."""

import json
from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

from textcnn_keras.cli.printing import print_table
from textcnn_keras.cli.reading import read_unlabelled, unlabelled_read_options
from textcnn_keras.cli.settings import json_option
from textcnn_keras.errors import InputError
from textcnn_keras.escapes import printable
from textcnn_keras.readers.options import ReadOptions

if TYPE_CHECKING:
    from rich.console import Console

    from textcnn_keras.inference.explanation import Explanation

SHOWN_CHARACTERS = 2000


@click.command("explain")
@click.argument("folder", metavar="DIR")
@click.argument("texts", metavar="[TEXT]...", nargs=-1)
@click.option("--label", metavar="NAME", help="Explain this label, not the likeliest.")
@click.option("--phrases", metavar="FILE", help="List each class's strongest phrases in FILE.")
@click.option("--top-k", type=click.IntRange(1), default=8, metavar="K", help="Phrases to list.")
@json_option
@unlabelled_read_options
def command(
    folder: str,
    texts: tuple[str, ...],
    label: str | None,
    phrases: str | None,
    top_k: int,
    as_json: bool,
    read_options: ReadOptions,
) -> None:
    """Show which phrases of each TEXT speak for and against its label, by the model in DIR.

    Without TEXT, each line of standard input is one text.
    """
    from rich.console import Console

    from textcnn_keras.loading import load

    if phrases and (texts or label):
        raise InputError("--phrases covers every class in a file. Give it no TEXT and no --label.")
    model = load(folder)
    model.explain("", label)  # refuse a model or a label before waiting for input
    given: Iterable[str] = texts
    if not texts:
        records = read_unlabelled(phrases or "-", read_options.for_model(model.trained.read_with))
        given = chain.from_iterable(chunk.texts for chunk in records.chunks)
    if phrases:
        _print_phrases(model.top_phrases(given, top_k), as_json)
        return
    console = Console()
    for text in given:
        explanation = model.explain(text, label)
        if as_json:
            spans = [span._asdict() for span in explanation.spans]
            click.echo(json.dumps(vars(explanation) | {"spans": spans}))
        else:
            _print_explanation(explanation, top_k, console)


def _print_phrases(phrases: dict[Any, list[tuple[str, float]]], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps({name: dict(best) for name, best in phrases.items()}))
        return
    rows = [(name, *phrase) for name, best in phrases.items() for phrase in best]
    print_table(["class", "phrase", "contribution"], rows, text_columns=2)


def _print_explanation(explanation: Explanation, top_k: int, console: Console) -> None:
    from rich.text import Text

    line = Text.assemble(
        (printable(explanation.label), "bold"), f" {explanation.probability:.1%}: "
    )
    for stretch, strength in explanation.excerpt(SHOWN_CHARACTERS).highlights():
        line.append(printable(stretch), _style(strength))
    console.print(line)
    spans = sorted(explanation.spans, key=lambda span: -abs(span.contribution))[:top_k]
    # Plain lines, since laying out a table takes twenty times as long as the explanation.
    rows = [f"{s.contribution:+13.3f} {s.start:6} {s.end:6}  {printable(s.text)}" for s in spans]
    click.echo("\n".join([" contribution  start    end  phrase", *rows, ""]))


def _style(strength: float) -> str:
    """Black on a tint, which reads the same in light and dark terminals."""
    from textcnn_keras.inference.explanation import AGAINST, FOR

    colour = FOR if strength > 0 else AGAINST
    tint = ",".join(str(round(255 - (255 - part) * abs(strength))) for part in colour)
    return f"black on rgb({tint})" if abs(strength) >= 0.2 else ""
