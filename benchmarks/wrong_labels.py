"""Flip 5% of TREC's training labels at random, and count how many of them rank as top suspects.

Run: python benchmarks/wrong_labels.py [DATA_FOLDER]
"""

import time
from pathlib import Path

import click
import numpy as np

from textcnn_keras import find_wrong_labels
from textcnn_keras.data.reading import read_examples

FLIPPED_SHARE = 0.05


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path), default="../shared/data")
@click.option("--seed", default=0, help="Chooses the flips, the folds and the models.")
def main(folder: Path, seed: int) -> None:
    examples = read_examples([folder / "trec" / "train.tsv.gz"]).examples
    classes, codes = examples.labels.classes, examples.labels.codes.copy()
    rng = np.random.default_rng(seed)
    flipped = rng.choice(len(codes), round(FLIPPED_SHARE * len(codes)), replace=False)
    codes[flipped] = (codes[flipped] + rng.integers(1, len(classes), len(flipped))) % len(classes)

    start = time.process_time()
    suspects = find_wrong_labels(examples.texts, classes[codes], seed=seed, verbose=False)
    found = np.isin([suspect.row for suspect in suspects], flipped)
    top = found[: len(flipped)].sum()
    print(f"Flipped rows among the top {len(flipped)} suspects: {top} ({top / len(flipped):.1%})")
    print(f"Among all {len(suspects)} suspects: {found.sum()}")
    print(f"CPU time: {time.process_time() - start:.0f} s")


if __name__ == "__main__":
    main()
