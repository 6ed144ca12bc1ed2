"""A default `fit` and `train` on MR, in seconds: `python benchmarks/whole_run.py [PYTHON...]`.

Each PYTHON has another release installed, and they take turns with this one. The best of three
rounds counts, which leaves out the downloads and the compiling of a first run.
"""

import csv
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import hardware, print_table, read

ROUNDS = 3
FIT = """
import csv, time
import keras
from textcnn_keras import TextClassifier
texts, labels = zip(*list(csv.reader(open("mr.csv", encoding="utf-8")))[1:])
start = time.perf_counter()
TextClassifier(verbose=False).fit(list(texts), list(labels))
print(time.perf_counter() - start)
"""


def measure(python: str, folder: str) -> tuple[float, float]:
    def run(*arguments: str) -> bytes:
        done = subprocess.run([python, *arguments], cwd=folder, capture_output=True, check=True)
        return done.stdout

    fit, start = float(run("-c", FIT)), time.perf_counter()
    run("-m", "textcnn_keras.train", "mr.csv", "--out", tempfile.mkdtemp(dir=folder))
    return fit, time.perf_counter() - start


if __name__ == "__main__":
    pythons = [*sys.argv[1:], sys.executable]
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "mr.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *zip(*read("mr", "all"), strict=True)])
        rounds = [[measure(python, folder) for python in pythons] for _ in range(ROUNDS)]
    best = zip(pythons, np.min(rounds, axis=0).round(1), strict=True)
    print(hardware())
    print_table(["Seconds", "`fit`", "`train`"], [[python, *times] for python, times in best])
