"""`train`: from a file to a model folder."""

import json
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from textcnn_keras.cli.destination import model_folder, out_option
from textcnn_keras.cli.first_run import print_sample_predictions, sample_settings
from textcnn_keras.cli.printing import command_line, note_unseen_labels, print_scores
from textcnn_keras.cli.reading import (
    dataset_option,
    read_options,
    read_parts,
    read_unlabelled,
    reading_of,
    warn_of_labels,
)
from textcnn_keras.cli.settings import json_option, setting_options
from textcnn_keras.errors import InputError
from textcnn_keras.readers.options import ReadOptions, TrainingColumns

if TYPE_CHECKING:
    from textcnn_keras.classifier import TextClassifier
    from textcnn_keras.data.examples import Examples
    from textcnn_keras.metrics import Scores
    from textcnn_keras.readers.labelled import Reading
    from textcnn_keras.readers.unlabelled import Unlabelled
    from textcnn_keras.saving import Saved

WORTH_A_TEACHER = 0.2  # unlabelled rows, for each labelled one


@click.command("train")
@click.argument("data", nargs=-1)
@click.option("--dev", metavar="FILE", help="Rows that pick the best epoch.")
@click.option("--test", metavar="FILE", help="Rows to score and report the finished model on.")
@out_option
@dataset_option
@click.option("--unlabelled", metavar="FILE", help="More texts to learn from, without labels.")
@click.option(
    "--descriptions",
    metavar="FILE",
    help="A label on each line, as 'sport' or 'sport: matches, athletes'. With --unlabelled, "
    "DATA may be left out.",
)
@click.option("--start-from", metavar="DIR", help="A saved model to go on training.")
@json_option
@read_options
@setting_options
def command(
    data: tuple[str, ...],
    dev: str | None,
    test: str | None,
    out: Path | None,
    dataset: str | None,
    unlabelled: str | None,
    descriptions: str | None,
    start_from: str | None,
    as_json: bool,
    read_options: ReadOptions,
    settings: dict[str, Any],
) -> None:
    """Train on the labelled texts in DATA, or without it on a bundled sample.

    If the run is interrupted, the same command goes on from the last finished epoch.
    """
    from textcnn_keras.classifier import TextClassifier
    from textcnn_keras.data.examples import Examples
    from textcnn_keras.readers.descriptions import read_descriptions
    from textcnn_keras.readers.labelled import Reading
    from textcnn_keras.store import read_model
    from textcnn_keras.workspace import WORKSPACE

    if start_from:
        read_options = read_options.for_model(read_model(start_from).read_with)
        read_options = replace(read_options, split=read_options.split or "train")
    if not (data or dataset) and bool(unlabelled) != bool(descriptions):
        raise InputError("Without DATA, training needs both --unlabelled and --descriptions.")
    if names_only := bool(descriptions and not data and not dataset):
        rows = Reading(Examples.of([], [], may_be_empty=True), [], {})
        held_out = reading_of([test], read_options, rows, "test") if test else None
    else:
        rows, held_out = read_parts(data, test, dataset, read_options)
        warn_of_labels(rows.examples)
    described = (
        read_descriptions(descriptions, rows.examples.labels.classes) if descriptions else {}
    )
    dev_rows = reading_of([dev], read_options, rows).examples if dev else None
    # The options describe DATA's layout, and the unlabelled file is often plain lines.
    like_data = ReadOptions(encoding=read_options.encoding, split=read_options.split)
    pool_options = read_options if names_only else like_data.for_model(rows.examples.read_with)
    records = read_unlabelled(unlabelled, pool_options) if unlabelled else None
    pool = _unlabelled_texts(records, rows, settings.get("preset"))
    if names_only and records and records.table and read_options.text_columns:
        width = None if records.table.has_header else len(records.table.columns)
        read_with = asdict(TrainingColumns(records.text_columns, width=width))
        rows = replace(rows, examples=replace(rows.examples, read_with=read_with))
    if is_sample := not (data or dataset or names_only):
        settings = sample_settings(settings, continues=bool(start_from))

    from textcnn_keras.training.distribution import is_chief

    classifier, test_rows = TextClassifier(**settings), held_out.examples if held_out else None
    sources = (unlabelled,) if names_only and unlabelled else data
    name = dataset or ("sample" if is_sample else "model")
    with model_folder(out, sources, name) if is_chief() else nullcontext(out or Path(name)) as out:
        classifier.fit_examples(
            rows.examples,
            dev_rows,
            unlabelled=pool,
            descriptions=described,
            start_from=start_from,
            checkpoints=out / WORKSPACE,
        )
        if is_chief():
            saved, scores = _save_and_score(classifier, out, test_rows)
            _print_result(classifier, rows.examples, scores, saved, out, as_json)
            if not as_json:
                if is_sample:
                    print_sample_predictions(classifier.predictor_)
                _print_next_steps(saved, out)
            if saved.error:
                raise saved.error


def _unlabelled_texts(
    records: Unlabelled | None, rows: Reading, preset: str | None
) -> Sequence[str]:
    """Those of the file, and DATA's rows that have no label yet if they would repay a teacher."""
    from textcnn_keras.data.spool import SpooledTexts, in_chunks

    texts = SpooledTexts()
    for chunk in records.chunks if records else ():
        texts.extend(chunk.texts)
    if not (waiting := len(rows.unlabelled)):
        return texts
    if preset == "kim":
        fate = "are left out, as the preset kim learns from labelled rows alone"
    elif not texts and preset != "best" and waiting < WORTH_A_TEACHER * len(rows.examples):
        fate = "are left out, as they are too few to repay a teacher's time"
    else:
        fate = "join the unlabelled texts, for a teacher to label"
        for some in in_chunks(rows.unlabelled):
            texts.extend(some)
    click.echo(f"Rows with no label yet ({waiting:,}) {fate}.", err=True)
    return texts


def _save_and_score(
    classifier: TextClassifier, out: Path, test: Examples | None
) -> tuple[Saved, dict[str, Scores]]:
    """The model is saved even if a test text is refused."""
    from textcnn_keras.metrics import evaluate

    model, result = classifier.predictor_, classifier.result_
    scores = {"dev": result.scores} if result and result.scores else {}
    try:
        if test:
            scores["test"] = evaluate(model, test)
            note_unseen_labels(scores["test"], len(model.classes_))
    finally:
        report = partial(classifier.report_examples, test)
        saved = classifier.save_all_possible(out, report, scores.get("test"))
    return saved, scores


def _print_result(
    classifier: TextClassifier,
    rows: Examples,
    scores: dict[str, Scores],
    saved: Saved,
    out: Path,
    as_json: bool,
) -> None:
    from textcnn_keras.report.shortcomings import shortcomings

    found = {part: shortcomings(classifier.predictor_, scores[part]) for part in scores}
    part = "test" if "test" in scores else "dev"
    warnings = saved.report.warnings if saved.report else found.get(part, [])
    if as_json:
        counts = rows.labels.counts_by_name()
        result = {"rows": len(rows), "labels": counts, "model": str(out), "warnings": warnings}
        result |= {"report": saved.report_path and str(saved.report_path)}
        result |= {"best_epoch": classifier.best_epoch_}
        result |= {part: scores[part].summary() | {"warnings": found[part]} for part in scores}
        click.echo(json.dumps(result))
        return
    click.echo()
    if scores:
        print_scores("Test" if part == "test" else "Validation", scores[part], warnings)
    else:
        other_way = ", or run cross-validate" if len(rows) else ""
        click.echo(f"No rows were held out, so there is no score. Add --test FILE{other_way}.")


def _print_next_steps(saved: Saved, out: Path) -> None:
    click.echo()
    if saved.report_path:
        click.echo(f"For the full report, which quotes your texts, open {saved.report_path}.")
    click.echo(f"The model is in {out}. To try it on texts of your own, run:")
    click.echo(f"  {command_line('predict', out)}")
