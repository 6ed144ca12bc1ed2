"""The rows of the few-label benchmark. It imports little, so that a peer can read them too."""

import gzip
from functools import cache
from typing import NamedTuple

import numpy as np
from sources import DATA, Rows, downloaded

SETS = ["sst2", "banking77", "thucnews_titles", "search_snippets", "tweeteval_emotion"]
SETS += ["waimai_10k"]
POOL_TEXTS, SCORED_ROWS = 3000, 1000


class Draw(NamedTuple):
    labelled: Rows
    pool: Rows  # whose labels only `suggest`'s benchmark looks at
    scored: Rows


@cache
def read(name: str, part: str) -> np.ndarray:
    """[rows, 2]: label and text, in a fixed random order."""
    if parts := downloaded(name):
        rows = np.array(parts[part][::-1], object).T
    else:
        with gzip.open(
            DATA / name / f"{part}.tsv.gz", "rt", encoding="utf-8", newline="\n"
        ) as file:
            rows = np.array([line.rstrip("\n").split("\t", 1) for line in file][1:], object)
    return rows[np.random.default_rng(0).permutation(len(rows))]


def draw(
    name: str, per_class: int | None, seed: int, tuning: bool = False, pool: int = POOL_TEXTS
) -> Draw:
    """Labels `per_class` rows of each class, or with None all of them.

    `tuning` scores on training rows that are set aside, and never on the test rows.
    """
    if (DATA / name / "test.tsv.gz").exists() or "test" in downloaded(name):
        train, scored = read(name, "train"), read(name, "test")[:SCORED_ROWS]
    else:
        scored, train = np.split(read(name, "all"), [SCORED_ROWS])
    if tuning:
        scored, train = np.split(train, [SCORED_ROWS])
    train = train[np.random.default_rng(seed).permutation(len(train))]
    labels = train[:, 0]
    chosen = np.sort(np.concatenate([np.flatnonzero(labels == c)[:per_class] for c in set(labels)]))
    # The rows left at the front lack the rare classes, so shuffle them again.
    rest = np.random.default_rng(seed).permutation(np.delete(train, chosen, axis=0))
    parts = train[chosen], rest[:pool], scored
    return Draw(*((rows[:, 1].tolist(), rows[:, 0].tolist()) for rows in parts))
