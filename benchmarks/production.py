"""Abstention, `compare` and model swaps.

python benchmarks/production.py [outsiders] [precision] [comparing] [swaps] [--seeds 3]
"""

import argparse
import json
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, sleep
from urllib.parse import urlsplit

import numpy as np
from common import fit_tfidf_svm, hardware, print_table, read, take
from scipy.special import entr

from textcnn_keras import TextClassifier, compare, load_dataset
from textcnn_keras.confidence import confidence

NONE, NONE_ROWS, ACCURACIES = "~none", 150, [0.90, 0.85]
PARTS = ["train", "test"]
SCORES = {
    "top probability": lambda p: p.max(axis=1),
    "margin": lambda p: np.diff(np.sort(p)[:, -2:])[:, 0],
    "Shannon entropy": lambda p: -entr(p).sum(axis=1),
    "confidence": confidence,
}


def fit(rows, **settings) -> TextClassifier:
    return TextClassifier(verbose=False, **settings).fit(*rows)


def drawn(rng, count: int, *sets: tuple[str, str]) -> list[str]:
    pools = [read(*name)[0] for name in sets]
    return [pool[i] for pool in pools for i in rng.permutation(len(pool))[: count // len(sets)]]


def outsiders(seeds: int) -> None:
    """A quarter of banking77's classes are withheld. No outsider in the test is of a class, or from
    a set, that gave `none_label` rows."""
    results, own = defaultdict(list), []
    for seed in range(seeds):
        rng, train, test = np.random.default_rng(seed), *(read("banking77", p) for p in PARTS)
        withheld = rng.permutation(sorted(set(train[1])))[:19]
        known, inside = (
            take(rows, np.flatnonzero(~np.isin(rows[1], withheld))) for rows in (train, test)
        )
        near = take(test, np.flatnonzero(np.isin(test[1], withheld[6:])))[0]
        far = drawn(rng, 900, ("trec", "train"), ("sms_spam", "all"), ("tweeteval_emotion", "test"))
        shown = rng.permutation(np.flatnonzero(np.isin(train[1], withheld[:6])))[: NONE_ROWS // 2]
        none = take(train, shown)[0] + drawn(rng, 75, ("mr", "all"), ("goemotions", "dev"))
        both = known[0] + none, known[1] + [NONE] * len(none)

        ours = fit(both, none_label=NONE, seed=seed)
        plain, as_class = fit(known, seed=seed), fit(both, seed=seed)
        svm, top = fit_tfidf_svm(*both), SCORES["top probability"]
        rivals = {f"No such rows, {name}": (plain, s) for name, s in SCORES.items()}
        rivals["SVM with them as a class, top score"] = svm, top
        rivals["As a class, top probability"] = as_class, top
        rivals["`none_label`, top probability"] = ours, top
        rivals["`none_label`, confidence"] = ours, confidence
        for name, (model, score) in rivals.items():
            results[name].append(recalls(model, score, inside, near, far))
        right = np.mean(ours.predict(inside[0]) == inside[1])
        own.append([right, *(np.equal(ours.predict(texts), None).mean() for texts in (near, far))])
    header = [f"{kind} at {a:.0%}" for a in ACCURACIES for kind in ("Withheld", "Other sets")]
    rows = [[name, *percents(np.mean(found, axis=0))] for name, found in results.items()]
    print_table(["Outsiders rejected", *header], rows)
    print_table(["In-scope accuracy, own threshold", "Withheld", "Other sets"], map(percents, own))


def recalls(model, score, inside, *outside) -> list[float]:
    """Of each kind of outsider, at the thresholds that leave each of ACCURACIES."""

    def answers(texts):
        found = getattr(model, "decision_function", None) or model.predict_proba
        labels = model.classes_[(scores := found(texts)).argmax(axis=1)]
        return labels, np.where(labels == NONE, -np.inf, score(scores))

    labels, scores = answers(inside[0])
    ranked = np.append(-np.sort(-scores[labels == inside[1]]), -1e9)
    cuts = [ranked[min(round(a * len(labels)), len(ranked)) - 1] for a in ACCURACIES]
    others = [answers(texts)[1] for texts in outside]
    return [np.mean(found < cut) for cut in cuts for found in others]


def precision(seeds: int) -> None:
    rows = []
    for name in ("banking77", "trec", "sst2", "tweeteval_emotion"):
        train, (texts, labels) = (read(name, part) for part in PARTS)
        for seed in range(seeds):
            clf = fit(train, min_precision=0.95, seed=seed)
            found, warned = clf.predict(texts), bool(clf.trained_.provenance["warnings"])
            answered, forced = np.not_equal(found, None), clf.predict(texts, 0) == labels
            figures = forced.mean(), answered.mean(), forced[answered].mean()
            rows.append([name, seed, *percents(figures), "yes" if warned else "no"])
    print_table(["Data", "Seed", "Never abstaining", "Coverage", "Precision", "Warned"], rows)


def comparing() -> None:
    """Eleven seeds, and models whose training labels were damaged."""
    (texts, labels), test = (read("banking77", part) for part in PARTS)
    models = [fit((texts, labels), seed=seed).predictor_ for seed in range(11)]
    passed = [not compare(a, b, *test).regressed for a, b in permutations(models, 2)]
    print(f"Seeds that pass against the first: {sum(passed[:10])} of 10.")
    print(f"Ordered pairs of seeds that pass: {sum(passed)} of {len(passed)}.\n")
    rng, (first, second) = np.random.default_rng(0), sorted(set(labels))[:2]
    noisy = np.where(rng.random(len(labels)) < 0.2, rng.permutation(labels), labels)
    damaged = {
        "A fifth of the labels shuffled": (texts, noisy),
        "One class labelled as another": (texts, [second if y == first else y for y in labels]),
        "Half of the rows lost": (texts[::2], labels[::2]),
    }
    found = {name: compare(models[0], fit(rows), *test) for name, rows in damaged.items()}
    rows = [[name, *percents([c.overall.difference]), c.regressed] for name, c in found.items()]
    print_table(["Damage", "Points", "Fails"], rows)


def swaps(seconds: int = 60, count: int = 10, clients: int = 8) -> None:
    """Each model has a class of its own, so an answer shows which one gave it."""
    sample = load_dataset("sample")

    def model(number: int) -> TextClassifier:
        labels = [f"{label} {number}" for label in sample.labels]
        return fit((sample.texts, labels), vectors="random", epochs=1)

    def load(url: str, end: float) -> Counter:
        body, seen = json.dumps({"inputs": sample.texts[:1]}), Counter()
        with closing(HTTPConnection(urlsplit(url).netloc, timeout=10)) as connection:
            while monotonic() < end:  # a dropped connection raises, and ends the benchmark
                connection.request("POST", urlsplit(url).path, body)
                answer = json.load(connection.getresponse())
                seen[answer["outputs"]["label"][0].split()[-1]] += 1
                sleep(0.005)
        return seen

    first, *later = map(model, range(count + 1))
    with TemporaryDirectory() as scratch, ThreadPoolExecutor(clients) as pool:
        first.save(folder := Path(scratch, "live"))
        command = [sys.executable, "-m", "textcnn_keras", "serve", folder, "--port=0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as server:
            try:
                server.stderr.readline()
                url, start = server.stderr.readline().split()[-1], monotonic()
                loads = [pool.submit(load, url, start + seconds) for _ in range(clients)]
                for number, clf in enumerate(later):
                    sleep(max(start + number * seconds / (count + 1) + 1 - monotonic(), 0))
                    clf.save(folder)
                seen = sum((done.result() for done in loads), Counter())
            finally:
                server.terminate()
    print(f"All {seen.total():,} requests of {seconds} s were answered, by {len(seen)} models.\n")


def percents(shares) -> list[str]:
    return [f"{100 * share:.1f}" for share in shares]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", default=["outsiders", "precision", "comparing", "swaps"]
    )
    parser.add_argument("--seeds", type=int, default=3, help="for outsiders and precision")
    options = parser.parse_args()
    print(hardware(), end="\n\n")
    seeded = {run.__name__: partial(run, options.seeds) for run in (outsiders, precision)}
    for name in options.names:
        (seeded | {"comparing": comparing, "swaps": swaps})[name]()
