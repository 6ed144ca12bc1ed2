"""`tune`: search for better settings, and save the best model."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from textcnn_keras.cli.destination import model_folder, out_option
from textcnn_keras.cli.printing import command_line
from textcnn_keras.cli.reading import read_options, reading_of, warn_of_labels
from textcnn_keras.cli.settings import json_option, setting_options
from textcnn_keras.readers.options import ReadOptions


@click.command("tune")
@click.argument("data", nargs=-1, required=True)
@click.option(
    "--minutes",
    type=click.FloatRange(0, min_open=True),
    default=10,
    show_default=True,
    metavar="M",
    help="Time for the search and the final training together.",
)
@click.option("--dev", metavar="FILE", help="Validation rows to compare the settings on.")
@out_option
@json_option
@read_options
@setting_options
def command(
    data: tuple[str, ...],
    minutes: float,
    dev: str | None,
    out: Path | None,
    as_json: bool,
    read_options: ReadOptions,
    settings: dict[str, Any],
) -> None:
    """Search for the settings that do best on DATA. Those that you name stay fixed."""
    from textcnn_keras.selection.tuning import tune_examples

    rows = reading_of(data, read_options)
    warn_of_labels(rows.examples)
    validation = reading_of([dev], read_options, rows).examples if dev else None
    with model_folder(out, data, "tuned") as out:
        tuning = tune_examples(rows.examples, minutes, validation, settings)
        tuning.classifier.save(out)

    again = command_line("train", *data, *_flags(tuning.settings))
    if as_json:
        result = {"measure": tuning.measure, "score": tuning.score, "settings": tuning.settings}
        trials = [asdict(trial) for trial in tuning.trials]
        click.echo(json.dumps(result | {"trials": trials, "model": str(out), "command": again}))
        return
    finished = sum(trial.finished for trial in tuning.trials)
    click.echo(
        f"\nBest validation {tuning.measure.replace('_f1', ' F1')}: {tuning.score:.3f}, against "
        f"{tuning.trials[0].score:.3f} untuned. Trials finished: {finished}."
    )
    click.echo(f"The model is in {out}. To train with these settings again:\n  {again}")


def _flags(found: dict[str, Any]) -> Iterator[str]:
    """The options that the user gave and that `train` needs too, with the settings found."""
    context = click.get_current_context()
    given = {
        name: value
        for name, value in context.params.items()
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        and name not in ("data", "minutes", "out", "as_json")
    }
    options: dict[Any, click.Parameter] = {option.name: option for option in context.command.params}
    for name, value in (given | found).items():
        option = options[name]
        if isinstance(value, bool):
            yield (option.opts if value else option.secondary_opts)[0]
        else:
            yield from (f"{option.opts[0]}={v}" for v in (value if option.multiple else [value]))
