"""The data sets, the peers and the table format that the benchmarks share."""

import os
import platform
import re
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from sources import DATA, Rows, downloaded

from textcnn_keras.data.reading import read_examples

RESULTS = Path(__file__).parent / "results"


@cache
def read(name: str, part: str) -> Rows | None:
    """The texts and labels of a part of a set, if it has that part."""
    path = DATA / name / f"{part}.tsv.gz"
    if not path.exists():
        return downloaded(name).get(part)
    examples = read_examples([path]).examples
    return list(examples.texts), examples.labels.classes[examples.labels.codes].tolist()


def take(rows: Rows, chosen: np.ndarray) -> Rows:
    return [rows[0][i] for i in chosen], [rows[1][i] for i in chosen]


def presplit(texts: list[str]) -> list[str]:
    """fastText splits on spaces only, so set punctuation and Chinese characters apart for it."""
    return [
        " ".join(re.findall(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+|\S", t.lower())) for t in texts
    ]


def fit_fasttext(
    texts: list[str], labels: list[str], ngrams: int = 2, seed: int = 0, epochs: int = 25
):
    import fasttext

    with tempfile.TemporaryDirectory() as folder:
        lines = [f"__label__{y} {x}\n" for x, y in zip(presplit(texts), labels, strict=True)]
        np.random.default_rng(seed).shuffle(lines)
        path = Path(folder, "train.txt")
        path.write_text("".join(lines), "utf-8")
        return fasttext.train_supervised(
            str(path), wordNgrams=ngrams, epoch=epochs, lr=0.5, thread=1, seed=seed, verbose=0
        )


def fit_tfidf_svm(texts: list[str], labels: list[str]):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.preprocessing import FunctionTransformer
    from sklearn.svm import LinearSVC

    words = make_pipeline(
        FunctionTransformer(presplit),
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\S+"),
    )
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    return make_pipeline(make_union(words, characters), LinearSVC(C=0.5)).fit(texts, labels)


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    return f"{os.cpu_count()} cores of {names[0] if names else platform.processor()}"


def print_table(header: list[str], rows: list[list]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
