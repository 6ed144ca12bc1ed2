"""Prints the accuracy tables: `python benchmarks/accuracy.py [WORD...]`.

Each finished run is added to results/accuracy.jsonl, so the command goes on after an
interruption. WORDs limit the new runs to those models and data sets; `--show` starts none.
"""

import json
import os
import sys
import time
from collections import defaultdict
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
from common import RESULTS, Rows, fit_fasttext, fit_tfidf_svm, presplit, print_table, read, take
from sklearn.model_selection import StratifiedKFold
from sources import at_hand

from textcnn_keras import TextClassifier

PAPER_SETS = ["mr", "sst1", "sst2", "subj", "trec", "cr", "mpqa"]
OTHER_SETS = ["banking77", "thucnews_titles", "waimai_10k", "tweeteval_emotion", "sms_spam"]
OTHER_SETS += ["imdb_sample", "tweets_arabic", "search_snippets", "wisesight_thai"]
THREAD_LIMITS = ["OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "NUMBA_NUM_THREADS"]

OURS = {
    "default": {},
    "best": {"preset": "best"},
    "CNN-rand": {"preset": "kim", "vectors": "random", "channels": "non-static"},
    "CNN-static": {"preset": "kim", "channels": "static"},
    "CNN-non-static": {"preset": "kim", "channels": "non-static"},
    "CNN-multichannel": {"preset": "kim"},
    "TextRNN": {"architecture": "rnn"},
}
PEERS = ["TF-IDF SVM", "fastText"]


class Run(NamedTuple):
    model: str
    data: str
    repeat: int  # the fold where the set has no test part, and the seed


def planned_runs() -> list[Run]:
    runs = []
    for model in ["default", *PEERS]:
        for data in filter(at_hand, PAPER_SETS + OTHER_SETS):
            repeats = 10 if read(data, "all") else 3 if model == "default" else 1
            runs += [Run(model, data, repeat) for repeat in range(repeats)]
    runs.append(Run("TextRNN", "trec", 0))
    for model in [name for name, settings in OURS.items() if "preset" in settings]:
        for data in PAPER_SETS:
            repeats = 1 if "sst" in data and model != "best" else 3
            runs += [Run(model, data, repeat) for repeat in range(repeats)]
    return [run for run in runs if at_hand(run.data)]


def parts(run: Run) -> tuple[Rows, Rows | None, Rows]:
    """The training, dev and test rows."""
    if everything := read(run.data, "all"):
        folds = list(StratifiedKFold(10, shuffle=True, random_state=0).split(*everything))
        (train, test), dev = (take(everything, rows) for rows in folds[run.repeat]), None
    else:
        train = read(run.data, "train_phrases") or read(run.data, "train")
        dev, test = read(run.data, "dev"), read(run.data, "test")
    return train, dev, test


def measure(run: Run) -> dict:
    train, dev, (texts, labels) = parts(run)
    start = time.process_time()
    if run.model == "fastText":
        found, _ = fit_fasttext(*train, seed=run.repeat).predict(presplit(texts))
        answers = [names[0].removeprefix("__label__") for names in found]
    elif run.model == "TF-IDF SVM":
        answers = fit_tfidf_svm(*train).predict(texts)
    else:
        classifier = TextClassifier(**OURS[run.model], seed=run.repeat, verbose=False)
        answers = classifier.fit(*train, dev=dev).predict(texts)
    accuracy = 100 * np.mean(np.array(answers) == labels)
    return {"run": run, "accuracy": accuracy, "cpu_seconds": round(time.process_time() - start)}


def print_tables(results: dict[Run, float]) -> None:
    scores = defaultdict(list)
    for run, accuracy in sorted(results.items()):
        scores[run.model, run.data].append(accuracy)
    scores |= {
        ("default, the runs of best", data): scores["default", data][: len(scores["best", data])]
        for data in PAPER_SETS
    }

    def row(model: str, sets: list[str]) -> list[str]:
        found = [scores[model, data] for data in sets]
        cells = [
            f"{np.mean(f):.1f}" + (f" ±{np.std(f, ddof=1):.1f}" if f[1:] else "") if f else ""
            for f in found
        ]
        return [model, *cells, f"{np.mean([np.mean(f) for f in found]):.2f}" if all(found) else ""]

    for models, sets in [
        ([*OURS, "default, the runs of best", *PEERS], PAPER_SETS),
        (["default", *PEERS], OTHER_SETS),
    ]:
        print_table(["Accuracy, %", *sets, "Mean"], [row(model, sets) for model in models])


def main(words: set[str]) -> None:
    RESULTS.mkdir(exist_ok=True)
    path = RESULTS / "accuracy.jsonl"
    path.touch()

    def finished() -> dict[Run, float]:
        records = map(json.loads, path.read_text().splitlines())
        return {Run(*record["run"]): record["accuracy"] for record in records}

    models, sets = words & {*OURS, *PEERS}, words - {*OURS, *PEERS}
    waiting = [
        run
        for run in sorted(planned_runs(), key=lambda run: run.repeat)  # a first whole table soon
        if run.model in (models or {run.model}) and run.data in (sets or {run.data})
        if run not in finished()
    ]
    # One run to a core is faster than all cores to one run.
    os.environ |= dict.fromkeys(THREAD_LIMITS, "1")
    with get_context("spawn").Pool(maxtasksperchild=30) as pool:
        for result in pool.imap_unordered(measure, waiting):
            with path.open("a") as file:
                print(json.dumps(result), file=file)
    print_tables(finished())


if __name__ == "__main__":
    main(set(sys.argv[1:]))
