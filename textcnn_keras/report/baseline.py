"""The baseline: a linear SVM on TF-IDF of word and character n-grams, cut to size to stay quick."""

import warnings
from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import regex
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.svm import LinearSVC

from textcnn_keras.data.examples import Examples
from textcnn_keras.data.labels import Labels
from textcnn_keras.metrics import Scores, as_matrix
from textcnn_keras.text.characters import UNSPACED_SCRIPTS, code_points, normalize

MAX_ROWS = 50_000
MAX_CHARACTERS = 6_000_000  # bounds the memory
MAX_CHARACTERS_TIMES_CLASSES = 100_000_000  # bounds the time, as each class has its own SVM
MAX_SCORED_CHARACTERS = 1_000_000
READ_CHARACTERS = 10_000  # of each text
MAX_SVMS = 300  # with more classes, the rows that fit the limits are too few to be fair
LONGEST_NGRAM, HASH_BITS = 5, 22

# Where words are not spaced each character counts as one, so word pairs are character pairs.
WORD = regex.compile(rf"[^\W{UNSPACED_SCRIPTS}]+|\S")
UNSPACED_RUN = regex.compile(f"[{UNSPACED_SCRIPTS}]+")


@dataclass(frozen=True)
class Baseline:
    trained_rows: int
    is_sampled: bool  # whether those are only some of the training rows
    scored_rows: np.ndarray  # which of the held-out rows
    scores: Scores


def run_baseline(train: Examples, held_out: Examples) -> Baseline | None:
    classes = len(train.labels.classes)
    if classes > MAX_SVMS:
        return None
    rows, texts = sample(train, min(MAX_CHARACTERS, MAX_CHARACTERS_TIMES_CLASSES // classes))
    scored_rows, scored_texts = sample(held_out, MAX_SCORED_CHARACTERS)
    if not any(map(str.strip, texts)):
        return None
    trained_on = len(rows), len(rows) < len(train)
    train, truth = train.take(rows), held_out.labels.take(scored_rows)
    features, scored_features = _features(texts, scored_texts)
    decisions = _decision_scores(features, scored_features, train)
    if truth.multi_label:
        # The model's thresholds are tuned too, so the baseline gets its best one.
        options = [_scores(truth, decisions > t, train.labels) for t in np.linspace(-0.8, 0.2, 11)]
        return Baseline(*trained_on, scored_rows, max(options, key=lambda found: found.micro_f1))
    chosen = np.eye(classes, dtype=bool)[decisions.argmax(axis=1)]
    return Baseline(*trained_on, scored_rows, _scores(truth, chosen, train.labels))


def sample(
    examples: Examples, characters: int, most_rows: int = MAX_ROWS
) -> tuple[np.ndarray, list[str]]:
    """Random rows and their texts, until they hold this many characters.

    An unspaced character counts twice, as it brings more distinct n-grams.
    """
    rows = np.random.default_rng(0).permutation(len(examples))[:most_rows]
    texts = []
    for row in rows:
        texts.append(examples.texts[row][:READ_CHARACTERS])
        characters -= len(texts[-1]) + _unspaced_characters(texts[-1])
        if characters <= 0:
            break
    return rows[: len(texts)], texts


def _unspaced_characters(text: str) -> int:
    return 0 if text.isascii() else sum(map(len, UNSPACED_RUN.findall(text)))


def _features(train: list[str], others: list[str]) -> list[sparse.csr_matrix]:
    texts = [normalize(text).encode(errors="replace").decode() for text in train + others]
    # Cutting up each distinct run of characters once is many times quicker than the texts.
    runs, distinct_runs = _numbered(map(str.split, texts))
    words, ngrams = _word_ngrams(runs, distinct_runs), _character_ngrams(distinct_runs)
    parts = slice(len(train)), slice(len(train), None)
    # In unspaced text, the words only repeat the shortest n-grams.
    word_weight = 1 - sum(map(_unspaced_characters, train)) / sum(map(len, train)) / 2
    by_word = [word_weight * block for block in _tf_idf(*(words[part] for part in parts))]
    by_character = _tf_idf(*(runs[part] @ ngrams for part in parts))
    return [sparse.hstack(blocks, "csr") for blocks in zip(by_word, by_character, strict=True)]


def _tf_idf(train: sparse.csr_matrix, others: sparse.csr_matrix) -> list[sparse.csr_matrix]:
    weighting = TfidfTransformer(sublinear_tf=True).fit(train)
    weighting.idf_ *= train.getnnz(axis=0) > 0  # what training never saw adds to no row's length
    return [weighting.transform(counts, copy=False) for counts in (train, others)]


def _numbered(rows: Iterable[list[str]]) -> tuple[sparse.csr_matrix, list[str]]:
    """A matrix [rows, distinct items] whose `indices` keep the items' order, and those items."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    indices, starts = array("i"), [0]
    for row in rows:
        indices.extend(map(numbers.__getitem__, row))
        starts.append(len(indices))
    return sparse.csr_matrix((np.ones(len(indices)), indices, starts)), list(numbers)


def _word_ngrams(runs: sparse.csr_matrix, distinct_runs: list[str]) -> sparse.csr_matrix:
    """Counts of words and of pairs of words."""
    words_of_run, distinct_words = _numbered(map(WORD.findall, distinct_runs))
    in_order = words_of_run[runs.indices]
    words, sizes = in_order.indices.astype(np.int64), np.diff(in_order.indptr[runs.indptr])
    rows = np.repeat(np.arange(len(sizes)), sizes)
    inside = rows[:-1] == rows[1:]
    pairs = ((words[:-1] + 1) * len(distinct_words) + words[1:])[inside]
    ngrams, columns = np.unique(np.append(words, pairs), return_inverse=True)
    places = np.append(rows, rows[1:][inside]), columns
    return sparse.csr_matrix((np.ones(len(columns)), places), (len(sizes), len(ngrams)))


def _character_ngrams(runs: list[str]) -> sparse.csr_matrix:
    """Hashed counts of scikit-learn's `char_wb` n-grams, which it is slow to cut from long runs."""
    codes = code_points("".join(f" {run} " for run in runs))
    rows = np.repeat(np.arange(len(runs), dtype=np.int32), [len(run) + 2 for run in runs])
    counts = sparse.csr_matrix((len(runs), 2**HASH_BITS), dtype=np.float32)
    hashes = np.zeros(len(codes) + 1, np.uint32)
    for last in range(LONGEST_NGRAM):
        hashes = (hashes[:-1] + codes[last:] + 1) * np.uint32(0x9E3779B1)
        inside = rows[: len(hashes)] == rows[last:]
        places = rows[last:][inside], hashes[inside] >> (32 - HASH_BITS)
        counts += sparse.csr_matrix((np.ones(inside.sum(), np.float32), places), counts.shape)
    return counts[:, counts.getnnz(axis=0) > 0]


def _decision_scores(
    features: sparse.csr_matrix, others: sparse.csr_matrix, train: Examples
) -> np.ndarray:
    """One class at a time, so that only one class's weights are ever held."""
    svm = LinearSVC(C=0.5, dual=True, tol=0.1, max_iter=15, random_state=0)
    targets = as_matrix(train.labels).T.tocsr()
    weights = np.ones(len(train)) if train.weights is None else train.weights

    def decision(code: int) -> np.ndarray:
        wanted = targets[code].toarray().ravel()
        if len(values := np.unique(wanted[weights > 0])) < 2:
            return np.full(others.shape[0], np.inf if values.any() else -np.inf)
        return svm.fit(features, wanted, weights).decision_function(others)

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if targets.shape[0] == 2 and not train.labels.multi_label and targets.nnz == len(train):
            return np.outer(decision(1), [-1, 1])
        return np.column_stack([decision(code) for code in range(targets.shape[0])])


def _scores(truth: Labels, chosen: np.ndarray, like: Labels) -> Scores:
    predicted = sparse.csr_matrix(chosen)
    return Scores.of(truth, replace(like, codes=predicted.indices, starts=predicted.indptr))
