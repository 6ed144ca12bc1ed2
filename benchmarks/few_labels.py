"""Prints the few-label tables: `python benchmarks/few_labels.py [WORD...]`.

Each finished run is added to results/few_labels.jsonl, so the command goes on after an
interruption. WORDs limit the new runs to those models and data sets; `--show` starts none.
`setfit_peer.py` prints SetFit's runs as lines to add to that file.
"""

import json
import sys
import time
from collections import defaultdict

import numpy as np
from common import RESULTS, print_table
from draws import SETS, draw
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from sources import at_hand

from textcnn_keras import TextClassifier, suggest

MODELS = ["static mean", "SetFit", "rows", "rows and pool", "names and pool"]
CURVE_SETS, CURVE = ["sst2", "search_snippets"], [1, 2, 8, 32, 128, 256, 512, 1000]
FIRST_ROWS, ROUNDS, ROUND_ROWS, RANDOM_ROWS = 200, 4, 125, 1000


def static_mean(texts: list[str], labels: list[str], scored: list[str]) -> np.ndarray:
    """Logistic regression on the IDF-weighted mean of the default model's starting vectors."""
    parts = TextClassifier(verbose=False).build(texts, labels)
    table = sum(parts.model.get_layer(name).embeddings.numpy() for name in ("frozen", "trainable"))
    counter = TfidfVectorizer(analyzer=np.trim_zeros, lowercase=False, vocabulary=range(len(table)))
    means = normalize(counter.fit_transform(parts.encode(texts)) @ table)
    head = LogisticRegression(alpha=1 / 30, max_iter=1000).fit(means, labels)
    return head.predict(normalize(counter.transform(parts.encode(scored)) @ table))


def with_chosen_rows(active: bool, seed: int) -> TextClassifier:
    """banking77's rows, labelled at random or over some rounds of `suggest`."""
    texts, labels = map(np.array, draw("banking77", 0, seed, pool=10_000).pool)
    rows = list(range(FIRST_ROWS if active else RANDOM_ROWS))
    classifier = TextClassifier(seed=seed, verbose=False).fit(texts[rows], labels[rows])
    for _ in range(ROUNDS * active):
        rows += suggest(classifier, texts, ROUND_ROWS)
        classifier.fit(texts[rows], labels[rows])
    return classifier


def measure(model: str, name: str, per_class: int, seed: int) -> dict:
    (texts, labels), (pool, _), (scored, truth) = draw(name, per_class, seed)
    start, classifier = time.process_time(), TextClassifier(seed=seed, verbose=False)
    if model == "rows":
        classifier.fit(texts, labels)
    elif model == "rows and pool":
        classifier.fit(texts, labels, unlabelled=pool)
    elif model == "names and pool":
        classifier.fit([], [], unlabelled=pool, descriptions=dict.fromkeys(labels))
    elif model in ("suggest", "random"):
        classifier = with_chosen_rows(model == "suggest", seed)
    seconds = time.process_time() - start
    found = static_mean(texts, labels, scored) if model == MODELS[0] else classifier.predict(scored)
    return {"accuracy": 100 * np.mean(found == truth), "cpu_seconds": seconds}


def print_tables(results: dict[tuple, dict]) -> None:
    runs = defaultdict(list)
    for (*key, _), result in results.items():
        runs[tuple(key)].append(result)

    def cells(keys: list[tuple], figure: str = "accuracy") -> list[str]:
        means = [np.mean([run[figure] for run in runs[key]] or np.nan) for key in keys]
        return ["" if np.isnan(mean) else f"{mean:.1f}" for mean in [*means, np.mean(means)]]

    for figure in ("accuracy", "cpu_seconds"):
        rows = [[model, *cells([(model, name, 8) for name in SETS], figure)] for model in MODELS]
        print_table([figure, *SETS, "Mean"], rows)
    rows = [[name, *cells([("rows", name, n) for n in CURVE])[:-1]] for name in CURVE_SETS]
    print_table(["Rows a class", *CURVE], rows)
    header = [f"{FIRST_ROWS + ROUNDS * ROUND_ROWS} rows by suggest", f"{RANDOM_ROWS} at random"]
    print_table(header, [cells([(way, "banking77", 8) for way in ("suggest", "random")])[:-1]])


def main(words: set[str]) -> None:
    RESULTS.mkdir(exist_ok=True)
    (path := RESULTS / "few_labels.jsonl").touch()

    def finished() -> dict[tuple, dict]:
        return {tuple(r["run"]): r for r in map(json.loads, path.read_text().splitlines())}

    plan = [(model, name, 8) for name in SETS for model in MODELS if model != "SetFit"]
    plan += [(way, "banking77", 8) for way in ("suggest", "random")]
    runs = [(*run, seed) for seed in range(3) for run in plan]
    runs += [("rows", name, per_class, 0) for name in CURVE_SETS for per_class in CURVE]
    sets, models = words & set(SETS), words - set(SETS)
    for run in [run for run in runs if at_hand(run[1])]:
        if run[0] in (models or run) and run[1] in (sets or run) and run not in finished():
            result = json.dumps({"run": run} | measure(*run))
            with path.open("a") as file:
                print(result, file=file)
    print_tables(finished())


if __name__ == "__main__":
    main(set(sys.argv[1:]))
