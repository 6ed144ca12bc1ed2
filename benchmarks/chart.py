"""Measures and draws the README's picture: `python benchmarks/chart.py SETFIT_FILE`.

SETFIT_FILE holds what `python benchmarks/setfit_peer.py 0 banking77 mr` printed. The figures are
kept in chart.json, and without SETFIT_FILE the picture is drawn again from those.

In each panel all models learn from the same rows and predict the same 1,000 others in one call.
"""

import json
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import harmonic_mean, mean

import matplotlib.pyplot as plt
import numpy as np
from common import fit_fasttext, fit_tfidf_svm, hardware, presplit
from draws import Draw, draw
from matplotlib.ticker import EngFormatter

from textcnn_keras import TextClassifier

FIGURES = Path(__file__).with_suffix(".json")
PICTURE = Path(__file__).parents[1] / "docs" / "images" / "accuracy-and-speed.svg"
SETS, SEED = ["banking77", "mr"], 0
PANELS = {8: "8 labelled rows a class", None: "All labelled rows (SetFit not run)"}
OURS, PEERS = "textcnn_keras", ["TF-IDF SVM", "fastText"]
FASTTEXT_STEPS = 250_000  # its 25 epochs on 10,000 rows. So few epochs would not learn a few rows
BLUE, GREY = "#2f7de1", "#777c84"  # both are legible on white and on black


def trained(model: str, rows: Draw) -> Callable[[], object]:
    """Trains a model, and returns the call that predicts the scored rows."""
    texts = rows.scored[0]
    if model == "fastText":  # is not charged for splitting the texts
        epochs = max(25, FASTTEXT_STEPS // len(rows.labelled[0]))
        return partial(fit_fasttext(*rows.labelled, epochs=epochs).predict, presplit(texts))
    fit = TextClassifier(seed=SEED, verbose=False).fit if model == OURS else fit_tfidf_svm
    return partial(fit(*rows.labelled).predict, texts)


def measure(model: str, name: str, per_class: int | None) -> dict:
    rows = draw(name, per_class, SEED)
    predict, truth = trained(model, rows), rows.scored[1]
    found = predict()
    if model == "fastText":
        found = [labels[0].removeprefix("__label__") for labels in found[0]]
    seconds = min(timeit.repeat(predict, timer=time.process_time, number=3, repeat=3)) / 3
    return {
        "run": [model, name, per_class, SEED],
        "accuracy": round(100 * np.mean(np.array(found) == truth), 1),
        "texts_a_second": round(len(truth) / seconds),
    }


def setfit_runs(path: Path) -> list[dict]:
    printed = {tuple(run["run"]): run for run in map(json.loads, path.read_text().splitlines())}
    wanted = [("SetFit", name, 8, SEED) for name in SETS]
    if missing := [key[1] for key in wanted if key not in printed]:
        sys.exit(f"{path} lacks SetFit's draw {SEED} of {' and '.join(missing)}.")
    return [printed[key] for key in wanted]


def plot_panel(axes: plt.Axes, runs: list[dict]) -> None:
    for model in dict.fromkeys(run["run"][0] for run in runs):
        own = [run for run in runs if run["run"][0] == model]
        speed = harmonic_mean(run["texts_a_second"] for run in own)
        accuracy = mean(run["accuracy"] for run in own)
        colour, size, weight = (BLUE, 130, "bold") if model == OURS else (GREY, 60, "normal")
        axes.scatter(speed, accuracy, size, colour)
        style = {"color": colour, "weight": weight, "ha": "center", "textcoords": "offset points"}
        # Ours is named above its point and the peers below, as fastText's point is close by.
        offset = (0, 9 if model == OURS else -28)
        axes.annotate(f"{model}\n{accuracy:.1f}%", (speed, accuracy), offset, **style)
    axes.set(xscale="log", xlabel="Texts predicted per CPU second (log scale)")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.minorticks_off()
    axes.margins(0.2, 0.25)
    axes.grid(color=GREY, alpha=0.15)
    axes.spines[["top", "right"]].set_visible(False)


def plot(runs: list[dict], path: Path) -> None:
    inked = ["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"]
    plt.rcParams.update(dict.fromkeys(inked, GREY) | {"svg.hashsalt": "the same ids each time"})
    figure, panels = plt.subplots(
        1, 2, figsize=(9, 3.8), sharex=True, sharey=True, layout="constrained"
    )
    for axes, (per_class, title) in zip(panels, PANELS.items(), strict=True):
        plot_panel(axes, [run for run in runs if run["run"][2] == per_class])
        axes.set_title(title, weight="bold")
    panels[0].set_ylabel(f"Accuracy, %: mean of {' and '.join(SETS)}")
    figure.savefig(path, transparent=True, metadata={"Date": None})


if __name__ == "__main__":
    if sys.argv[1:]:
        runs = setfit_runs(Path(sys.argv[1]))
        runs += [measure(m, name, n) for n in PANELS for name in SETS for m in [OURS, *PEERS]]
        FIGURES.write_text(json.dumps({"hardware": hardware(), "runs": runs}, indent=1) + "\n")
    plot(json.loads(FIGURES.read_text())["runs"], PICTURE)
