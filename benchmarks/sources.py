"""Where the benchmarks' rows come from. It imports little, so that a peer can read them too.

A set is read from DATA/NAME/PART.tsv.gz. Without those files, the sets that `load_dataset` knows
are downloaded, and the others are skipped.
"""

import os
import sys
from functools import cache
from pathlib import Path

from textcnn_keras import InputError
from textcnn_keras.data.datasets import load_dataset

DATA = Path(os.environ.get("TEXTCNN_BENCHMARK_DATA", "../shared/data"))
DATASET_NAMES = {"mr": "mr", "trec": "trec", "banking77": "banking77", "waimai_10k": "waimai"}

type Rows = tuple[list[str], list[str]]


@cache
def downloaded(name: str) -> dict[str, Rows]:
    """The parts of a named data set that DATA lacks."""
    if (DATA / name).is_dir() or name not in DATASET_NAMES:
        return {}
    data = load_dataset(DATASET_NAMES[name])
    if data.test_texts is None:
        return {"all": (data.texts, data.labels)}
    return {"train": (data.texts, data.labels), "test": (data.test_texts, data.test_labels)}


@cache
def at_hand(name: str) -> bool:
    """Whether the set can be read. If not, says so once."""
    reason = "it is not in the folder that TEXTCNN_BENCHMARK_DATA names."
    try:
        if (DATA / name).is_dir() or downloaded(name):
            return True
    except InputError as error:
        reason = str(error)
    print(f"Skipping {name}: {reason}", file=sys.stderr)
    return False
