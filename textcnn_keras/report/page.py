"""The report: one HTML page that needs no other file, no script and no network."""

from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from textcnn_keras.config import Settings
from textcnn_keras.data.examples import Examples
from textcnn_keras.data.splits import most_validation_rows
from textcnn_keras.data.spool import in_chunks
from textcnn_keras.inference.predictor import Predictor
from textcnn_keras.intervals import paired_interval
from textcnn_keras.metrics import Scores, calibration_bins, calibration_error
from textcnn_keras.report import charts
from textcnn_keras.report.baseline import run_baseline, sample
from textcnn_keras.report.findings import Findings
from textcnn_keras.report.rendering import render
from textcnn_keras.report.shortcomings import shortcomings
from textcnn_keras.store import shareable_settings

MAX_LISTED_CLASSES, WEAK_CLASSES, EXAMPLES, MISTAKES, PHRASES = 100, 6, 2, 12, 6
PHRASE_ROWS, PHRASE_CHARACTERS = 3000, 500_000  # of the sample that phrases come from
EXPLAINED_ROWS, LEAST_EXPLAINED_ROWS = 300, 15  # of that sample: in all, and for each class


@dataclass(frozen=True)
class Report:
    """Shows itself in a notebook."""

    html: str = field(repr=False)
    warnings: tuple[str, ...] = ()  # signs that the model is worse than its headline score
    scores: Scores | None = field(default=None, repr=False, compare=False)
    shareable_html: str = field(default="", repr=False)  # the page without anything quoted
    of_test: bool = False  # whether the scores are those of test rows

    def save(self, path: str | Path) -> None:
        Path(path).expanduser().write_text(self.html, "utf-8")

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and the notebook's apart.
        frame = 'sandbox="allow-same-origin" style="width:100%;height:720px;border:0"'
        return f'<iframe title="Report" {frame} srcdoc="{escape(self.html)}"></iframe>'


def build_report(
    model: Predictor,
    settings: Settings,
    history: dict[str, list[float]],
    best_epoch: int,
    train: Examples | None = None,
    validation: tuple[Examples, np.ndarray] | None = None,
    test: Examples | None = None,
) -> Report:
    """Scores `test`, or else the validation rows by their probabilities. Any may be missing."""
    findings = None
    if test:
        # A report holds every probability at once.
        test = test.at_most(most_validation_rows(test.of_classes(model.classes_).labels), seed=0)
        parts = [model.predict_proba(chunk) for chunk in in_chunks(test.texts)]
        findings = Findings(model, test, np.concatenate(parts))
    elif validation and len(validation[0]):
        findings = Findings(model, *validation)
    page: dict[str, Any] = {
        "model": model,
        "settings": shareable_settings(settings),
        "best_epoch": best_epoch,
        "curves": {
            f: charts.learning_curve(history, f) for f in ("loss", "accuracy") if history.get(f)
        },
        "train_rows": len(train) if train else 0,
        "phrases": _phrases(model, train) if train and settings.lookup_applies else {},
        "part": "test" if test else "validation",
    } | (_scored_sections(findings, train) if findings else {"scores": None, "warnings": []})
    # In a malformed test file, a label that the model lacks may be a piece of someone's text.
    unseen = findings.scores.classes[len(model.classes_) :].tolist() if findings else []
    aliases = {name: f"unseen label {number}" for number, name in enumerate(unseen, 1)}
    unquoted: dict[str, Any] = {"examples": {}, "mistakes": [], "phrases": {}}
    shareable = render(page | unquoted | {"shareable": True, "aliases": aliases})
    full = render(page | {"shareable": False, "aliases": {}})
    return Report(full, tuple(page["warnings"]), page["scores"], shareable, bool(test))


def _phrases(model: Predictor, train: Examples) -> dict[Any, list[tuple[str, float]]]:
    """From each class's likeliest texts, where its strongest phrases are."""
    rows = min(PHRASE_ROWS, most_validation_rows(train.labels))
    texts = sample(train, PHRASE_CHARACTERS, rows)[1]
    probabilities = model.predict_proba(texts)[:, :MAX_LISTED_CLASSES]
    each = max(EXPLAINED_ROWS // probabilities.shape[1], LEAST_EXPLAINED_ROWS)
    likeliest = np.unique(np.argsort(-probabilities, axis=0, kind="stable")[:each])
    found = model.top_phrases([texts[row] for row in likeliest], PHRASES)
    return dict([item for item in found.items() if item[1]][:MAX_LISTED_CLASSES])


def _scored_sections(findings: Findings, train: Examples | None) -> dict[str, Any]:
    scores, claims = findings.scores, findings.claims()
    in_scope = findings.examples.take(findings.in_scope)
    none_label = findings.model.trained.settings.none_label
    baseline = (
        run_baseline(train.without(none_label), in_scope.without(none_label))
        if train and in_scope
        else None
    )
    present = np.flatnonzero(scores.actual)
    listed = present[np.argsort(scores.f1[present], kind="stable")][:MAX_LISTED_CLASSES].tolist()
    weakest = [code for code in listed[:WEAK_CLASSES] if scores.f1[code] < 1]
    warnings, beside_baseline = shortcomings(findings.model, scores), None
    if baseline:
        beside_baseline = findings.scores_on(findings.in_scope[baseline.scored_rows])
        (measure, ours), (_, theirs) = beside_baseline.headline, baseline.scores.headline
        if paired_interval(beside_baseline.ratio, baseline.scores.ratio)[0] > 0:  # beyond chance
            warnings.append(
                f"The model trails the baseline, a linear SVM: {measure} {ours:.1%} against "
                f"{theirs:.1%}."
            )
    return {
        "scores": scores,
        "warnings": warnings,
        "baseline": baseline,
        "beside_baseline": beside_baseline,
        "curve": scores.coverage and scores.coverage.curve(),
        "listed": {code: findings.errors_of(code) for code in listed},
        "weakest": weakest,
        "examples": {code: findings.examples_of(code, EXAMPLES) for code in weakest},
        "unscored": np.flatnonzero(scores.actual == 0).tolist(),
        "matrix": charts.confusion_matrix(scores, findings.confusions),
        "reliability": charts.reliability(calibration_bins(*claims)),
        "calibration_error": calibration_error(*claims) if len(claims[0]) else None,
        "mistakes": findings.mistakes(MISTAKES),
    }
