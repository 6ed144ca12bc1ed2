"""Times the product and its peers in turn, and prints the ratios: `python benchmarks/speed.py`.

Run it on an idle Linux machine. Name parts to run only those: predict, process, train, export.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path
from subprocess import DEVNULL

import numpy as np
from common import Rows, fit_fasttext, hardware, presplit, print_table, read
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline
from sources import at_hand
from textbook import KIM_SIZES, textbook_cnn

from textcnn_keras import TextClassifier, load
from textcnn_keras.backend import keras, tf

INPUTS = {
    "Short English": ("mr", "all"),
    "Short Chinese": ("thucnews_titles", "train"),
    "40 words": ("imdb_sample", "train"),
    "Long English": ("imdb_sample", "train"),
    "Set aside: Chinese reviews": ("waimai_10k", "all"),
}
SCRATCH = tempfile.TemporaryDirectory()
# The kernel's own count of the peak: a child's resource usage includes its parent's at the fork.
FIRST_PREDICTION = """
import re, sys
from textcnn_keras import load
load(sys.argv[1]).predict(["hello"])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def inputs_at_hand(*names: str) -> list[str]:
    return [name for name in names if at_hand(INPUTS[name][0])]


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The best of a few rounds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def rate(predict: Callable[[list[str]], object], texts: list[str], batch: int, repeats=3) -> float:
    """Texts a second, over different texts in calls of `batch`."""
    calls = [texts[i : i + batch] for i in range(0, min(len(texts), max(batch, 2000)), batch)]
    return sum(map(len, calls)) / seconds(lambda: [predict(call) for call in calls], repeats)


@contextmanager
def one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    yield
    os.sched_setaffinity(0, cores)


def repeated(texts: list[str], count: int) -> list[str]:
    return list(islice(cycle(texts), count))


def rows_of(name: str) -> Rows:
    texts, labels = read(*INPUTS[name])
    if name != "40 words":
        return texts, labels
    pieces = [
        (" ".join(words[end - 40 : end]), label)
        for words, label in zip(map(str.split, texts), labels, strict=True)
        for end in range(40, len(words), 40)
    ]
    return [text for text, _ in pieces], [label for _, label in pieces]


@cache
def fitted(name: str) -> tuple[TextClassifier, Path]:
    """The default recipe. Its speed does not depend on how long it trains."""
    classifier = TextClassifier(epochs=2, verbose=False).fit(*rows_of(name))
    classifier.save(folder := Path(SCRATCH.name, str(list(INPUTS).index(name))))
    return classifier, folder


def predict() -> None:
    table, single = [], []
    for name in inputs_at_hand(*INPUTS):
        classifier, folder = fitted(name)
        rows, model = rows_of(name), load(folder)
        bulk = 20_000 if "Long" in name else 100_000
        texts, split = repeated(rows[0], bulk), repeated(presplit(rows[0]), bulk)
        tfidf = make_pipeline(TfidfVectorizer(token_pattern=r"\S+"), SGDClassifier())
        peers = [
            fit_fasttext(*rows, 2),
            fit_fasttext(*rows, 1),
            tfidf.fit(presplit(rows[0]), rows[1]),
        ]
        rivals = [(model, texts), *((peer, split) for peer in peers)]
        for batch in (1, 100, bulk):
            with one_core():  # in turn, so that a slow moment of the machine hits all alike
                rounds = [[rate(r.predict, x, batch, 1) for r, x in rivals] for _ in range(3)]
            ours, *theirs = np.max(rounds, axis=0)
            ratios = ours / np.array(theirs)
            both = f"{rate(model.predict, texts, batch) / ours:.2f}×" if batch > 100 else ""
            table.append([name, f"{batch:,}", f"{ours:,.0f}", *(f"{r:.1f}×" for r in ratios), both])
        calls = [model.predict, model.predict_proba, classifier.predict]
        single.append([name, *(f"{1e6 / rate(call, texts, 1):.1f}" for call in calls)])
    peers = ["fastText, bigrams", "fastText, words", "TF-IDF"]
    print_table(["Input", "Texts a call", "Texts/s, 1 core", *peers, "With 2 cores"], table)
    print_table(["One text a call, µs", "`predict`", "`predict_proba`", "Estimator"], single)


def process() -> None:
    table = []
    for name in inputs_at_hand("Short English", "Short Chinese"):
        _, folder = fitted(name)
        texts = repeated(read(*INPUTS[name])[0], 1_000_000)
        (lines := folder.with_suffix(".txt")).write_text("\n".join(texts), "utf-8")
        first = partial(subprocess.check_output, [sys.executable, "-c", FIRST_PREDICTION, folder])
        peak, start_up = int(first()) / 1024, seconds(first)
        command = [sys.executable, "-m", "textcnn_keras", "predict", folder, lines]
        stream = partial(subprocess.run, command, stdout=DEVNULL, stderr=DEVNULL, check=True)
        in_process = seconds(partial(load(folder).predict, texts))
        whole = seconds(stream)
        shares = [f"{in_process / time:.2f}×" for time in (whole, whole - start_up)]
        table.append([name, f"{start_up:.2f} s", f"{peak:.0f} MB", f"{whole:.1f} s", *shares])
    stream_columns = ["A million lines", "Of the in-process rate", "Start-up aside"]
    print_table(["New process", "First prediction", "Peak memory", *stream_columns], table)


def epoch_times(fit: Callable[..., object]) -> tuple[float, float]:
    """The first epoch's time and the best of the later ones, with all between them counted."""
    marks = []
    mark = keras.callbacks.LambdaCallback(
        on_train_begin=lambda _: marks.append(time.perf_counter()),
        on_epoch_end=lambda *_: marks.append(time.perf_counter()),
    )
    fit(callbacks=[mark])
    first, *later = np.diff(marks)
    return first, min(later)


def our_epoch(rows: Rows, **given) -> tuple[float, float]:
    settings = KIM_SIZES | {"epochs": 3, "max_tokens": 400, "dev_fraction": 0, "verbose": False}
    settings["skimming"] = 0  # like the textbook model, read every token in every epoch
    return epoch_times(partial(TextClassifier(**settings | given).fit, *rows))


def train() -> None:
    table = []
    recipes = {"Default": {}, "`kim`": {"preset": "kim"}, "Keras engine": {"engine": "keras"}}
    recipes["Keras engine, no FGM"] = {"engine": "keras", "adversarial": 0}
    for name in inputs_at_hand("Short English", "Long English"):
        rows = read(*INPUTS[name])
        model, ids, targets = textbook_cnn(*rows, max_tokens=400)
        _, textbook = epoch_times(partial(model.fit, ids, targets, 50, epochs=2, verbose=0))
        ours = [our_epoch(rows, **given)[1] for given in recipes.values()]
        table.append(
            [name, f"{textbook:.1f} s", *(f"{t:.2f} s, {textbook / t:.1f}×" for t in ours)]
        )
    print_table(["An epoch at Kim's sizes", "Textbook Keras", *recipes], table)


def export() -> None:
    table = []
    for name in inputs_at_hand("Short English", "Short Chinese", "Long English"):
        rows = read(*INPUTS[name])
        model, ids, _ = textbook_cnn(*rows, max_tokens=400)
        served = tf.saved_model.load(str(fitted(name)[1] / "savedmodel" / "1"))
        call = served.signatures["serving_default"]
        ours = [
            rate(lambda x, call=call: call(text=tf.constant(x)), rows[0], n) for n in (100, 2000)
        ]
        textbook = 2000 / seconds(partial(model.predict, ids[:2000], batch_size=100, verbose=0))
        table.append([name, f"{textbook:,.0f}", *(f"{r:,.0f}, {r / textbook:.1f}×" for r in ours)])
    columns = ["SavedModel, 100 a call", "SavedModel, 2,000 a call"]
    print_table(["Texts/s", "Textbook Keras, from ids", *columns], table)


if __name__ == "__main__":
    print(hardware(), end="\n\n")
    for part in [predict, process, train, export]:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
