"""Each feature's CPU seconds on an input and on ten times as much, in Python and as a command.

python benchmarks/features.py [FEATURE...]

A command's time includes starting Python and, where it trains a model, saving it with its report.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from common import Rows, hardware, print_table, read, take

from textcnn_keras import TextClassifier, compare, find_wrong_labels, load, suggest, tune
from textcnn_keras.data.reading import read_examples
from textcnn_keras.selection.folds import cross_validate

SCRATCH = tempfile.TemporaryDirectory()
type Ways = tuple[Callable[[], object], list | None]  # the Python call, and the command's arguments


def rows(count: int, name: str = "search_snippets") -> Rows:
    """Past the size of the set, texts come again with a number that tells them apart."""
    everything = read(name, "train")
    size = len(everything[0])
    order = np.random.default_rng(0).permutation(size)
    texts, labels = take(everything, list(islice(cycle(order), count)))
    return [text + f" {at}" * (at >= size) for at, text in enumerate(texts)], labels


def as_file(table: Rows, name: str = "rows.csv") -> Path:
    with (path := Path(SCRATCH.name, name)).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *zip(*table, strict=True)])
    return path


@cache
def saved(seed: int = 0) -> Path:
    folder = Path(SCRATCH.name, f"model-{seed}")
    TextClassifier(epochs=2, seed=seed, verbose=False).fit(*rows(4000)).save(folder)
    return folder


def few_labels(size: int) -> Ways:
    labelled, pool = rows(size // 10), rows(size)
    fit = partial(TextClassifier(verbose=False).fit, *labelled, unlabelled=pool[0])
    return fit, ["train", as_file(labelled), "--unlabelled", as_file(pool, "pool.csv")]


def suggesting(size: int) -> Ways:
    pool = rows(size)
    call = partial(suggest, saved(), pool[0], 200)
    return call, ["suggest", saved(), as_file(pool), "--out=next.csv"]


def embedding(size: int) -> Ways:
    return partial(load(saved()).embed, rows(size)[0]), None


def comparing(size: int) -> Ways:
    models, test = (saved(0), saved(1)), rows(size)
    return partial(compare, *models, *test), ["compare", *models, as_file(test)]


def abstention(size: int) -> Ways:
    table = rows(size, "thucnews_titles")
    fit = partial(TextClassifier(min_precision=0.95, verbose=False).fit, *table)
    return fit, ["train", as_file(table), "--min-precision=0.95"]


def label_studio(size: int) -> Ways:
    def task(text: str, label: str) -> dict:
        result = [{"type": "choices", "value": {"choices": [label]}}]
        return {"data": {"text": text}, "annotations": [{"result": result}]}

    (path := Path(SCRATCH.name, "export.json")).write_text(
        json.dumps([*map(task, *rows(size), strict=True)])
    )
    return partial(read_examples, path), ["inspect", path]


def tuning(size: int) -> Ways:
    """Its time is set by its budget, so the trials that it finishes are printed too."""
    table = rows(size)

    def run() -> None:
        print(
            size, "rows:", sum(t.finished for t in tune(*table, 1, verbose=False).trials), "trials"
        )

    return run, ["tune", as_file(table), "--minutes=1"]


def suspects(size: int) -> Ways:
    table = rows(size)
    call = partial(find_wrong_labels, *table, 2, verbose=False)
    return call, ["suspects", as_file(table), "--folds=2", "--out=suspects.csv"]


def cross_validating(size: int) -> Ways:
    path = as_file(rows(size))
    call = partial(cross_validate, read_examples(path).examples, 2, {"verbose": False})
    return call, ["cross-validate", path, "--folds=2"]


FEATURES = {
    "few-labels": (few_labels, 500),
    "suggest": (suggesting, 20_000),
    "embed": (embedding, 20_000),
    "compare": (comparing, 20_000),
    "min-precision": (abstention, 3000),
    "label-studio": (label_studio, 20_000),
    "tune": (tuning, 3000),
    "suspects": (suspects, 800),
    "cross-validate": (cross_validating, 800),
}


def cpu_seconds(work: Callable[[], object]) -> str:
    start = sum(os.times()[:4])
    work()
    return f"{sum(os.times()[:4]) - start:.2f}"


def timed(call: Callable[[], object], arguments: list | None) -> list[str]:
    command = [sys.executable, "-m", "textcnn_keras", *map(str, arguments or ())]
    run = partial(subprocess.run, command, cwd=SCRATCH.name, capture_output=True, check=True)
    return [cpu_seconds(call), cpu_seconds(run) if arguments else ""]


if __name__ == "__main__":
    table = []
    saved()  # so that no feature pays for the imports
    for name in sys.argv[1:] or FEATURES:
        ways, size = FEATURES[name]
        table.append([name, f"{size:,}", *timed(*ways(size)), *timed(*ways(10 * size))])
        print(table[-1], file=sys.stderr)
    print(hardware())
    print_table(["CPU s", "Rows", "Python", "Command", "Python, 10×", "Command, 10×"], table)
