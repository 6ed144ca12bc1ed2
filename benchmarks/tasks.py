"""Multi-label, calibration, the engines, class weights, continued training and wrong labels.

Run `python benchmarks/tasks.py`, or name the functions to run.
"""

import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial

import numpy as np
from common import DATA, print_table, read, take

from textcnn_keras import TextClassifier, find_wrong_labels
from textcnn_keras.data.examples import Examples
from textcnn_keras.metrics import calibration_error, evaluate
from textcnn_keras.report.findings import Findings

type Figures = dict[str, float]


def fit(*rows, dev=None, start_from=None, unlabelled=(), **settings) -> TextClassifier:
    given = {"dev": dev, "start_from": start_from, "unlabelled": unlabelled}
    return TextClassifier(verbose=False, **settings).fit(*rows, **given)


def multi_label() -> Figures:
    parts = (read("goemotions", part) for part in ["train", "dev", "test"])
    train, dev, test = ((texts, [names.split(",") for names in labels]) for texts, labels in parts)
    scores = evaluate(fit(*train, dev=dev).predictor_, Examples.of(*test))
    return {"goemotions, micro F1": scores.micro_f1, "goemotions, macro F1": scores.macro_f1}


def calibration() -> Figures:
    """The finished model, after its refit. A set with no test part gives a third of its rows."""
    figures = {}
    for name in sorted(path.name for path in DATA.iterdir() if path.is_dir()):
        train, test = read(name, "train"), read(name, "test")
        if rows := read(name, "all"):
            order = np.random.default_rng(0).permutation(len(rows[0]))
            test, train = (take(rows, part) for part in np.split(order, [len(order) // 3]))
        if name == "goemotions":
            train, test = ((x, [names.split(",") for names in y]) for x, y in (train, test))
        model = fit(*train).predictor_
        claims = Findings(model, Examples.of(*test), model.predict_proba(test[0])).claims()
        figures[f"{name}, expected calibration error"] = calibration_error(*claims)
    return figures


def engines() -> Figures:
    """MR gives a fifth of its rows."""
    order = np.random.default_rng(0).permutation(len((mr := read("mr", "all"))[0]))
    test, train = (take(mr, part) for part in np.split(order, [len(order) // 5]))
    sets = {"MR": (train, test), "TREC": (read("trec", "train"), read("trec", "test"))}
    return {
        f"{name}, engine={engine}, seed {seed}": fit(*train, engine=engine, seed=seed).score(*test)
        for name, (train, test) in sets.items()
        for engine in ["numba", "keras"]
        for seed in range(2)
    }


def class_weights() -> Figures:
    """Half of the messages are the test rows. The other half loses spam until 2% is left."""
    rows = read("sms_spam", "all")
    spam = np.array(rows[1]) == "spam"
    train, test = np.array_split(np.random.default_rng(0).permutation(len(spam)), 2)
    ham = train[~spam[train]]
    train = np.concatenate([ham, train[spam[train]][: len(ham) // 49]])
    test_spam, _ = take(rows, test[spam[test]])
    models = {name: fit(*take(rows, train), class_weight=name) for name in ["none", "balanced"]}
    return {
        f"sms_spam at 2% spam, spam recall with class_weight={name}": np.mean(
            model.predict(test_spam) == "spam"
        )
        for name, model in models.items()
    }


def continuing(sets: Sequence[str] = ("trec", "banking77"), tuning: bool = False) -> Figures:
    """One class is learnt last. `tuning` scores on a fifth of the training rows."""
    figures = {}
    for name in sets:
        train, test = read(name, "train"), read(name, "test")
        order = np.random.default_rng(0).permutation(len(train[0]))
        test = take(train, order[::5]) if tuning else test
        train = take(train, np.delete(order, np.s_[::5]) if tuning else order)
        last = {"trec": "LOC", "banking77": "card_arrival"}[name]
        new, new_test = (np.array(rows[1]) == last for rows in (train, test))
        new_rows, old_rows = np.flatnonzero(new), np.flatnonzero(~new)
        # The pool is 3,000 texts of all classes. The first model has not seen half of them.
        pool = [train[0][row] for row in range(3000)]
        with tempfile.TemporaryDirectory() as folder:
            (first := fit(*take(train, old_rows[old_rows >= 1500]))).save(folder)
            only_new, more = take(train, new_rows[new_rows >= 3000]), {"start_from": folder}
            runs = {
                "the first model": lambda first=first: first,
                "afresh": partial(fit, *train),
                "all rows": partial(fit, *train, **more),
                "the new class and a pool": partial(fit, *only_new, **more, unlabelled=pool),
                "a fifth of the rows": partial(fit, *take(train, np.arange(len(new))[::5]), **more),
            }
            for run, make in runs.items():
                start = time.process_time()
                right = make().predict(test[0]) == test[1]
                figures[f"{name}, {run}: CPU seconds"] = time.process_time() - start
                figures[f"{name}, {run}: old classes"] = right[~new_test].mean()
                figures[f"{name}, {run}: new class"] = right[new_test].mean()
    return figures


def wrong_labels() -> Figures:
    texts, labels = read("trec", "train")
    classes, codes = np.unique(labels, return_inverse=True)
    rng = np.random.default_rng(0)
    flipped = rng.choice(len(codes), round(0.05 * len(codes)), replace=False)
    codes[flipped] = (codes[flipped] + rng.integers(1, len(classes), len(flipped))) % len(classes)
    suspects = find_wrong_labels(texts, classes[codes], verbose=False)[: len(flipped)]
    found = np.isin([suspect.row for suspect in suspects], flipped).sum()
    return {"TREC with 5% flipped, share of as many top suspects that are": found / len(flipped)}


if __name__ == "__main__":
    figures: Figures = {}
    for task in [multi_label, calibration, engines, class_weights, continuing, wrong_labels]:
        if task.__name__ in sys.argv or len(sys.argv) == 1:
            figures |= task()
    print_table(["Measure", "Result"], [[name, f"{value:.3f}"] for name, value in figures.items()])
