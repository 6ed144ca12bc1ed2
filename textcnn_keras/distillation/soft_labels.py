"""What the teacher reads, and the soft labels that it gives to the transfer texts."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix
from scipy.special import logit, softmax

from textcnn_keras.config import Settings
from textcnn_keras.data.examples import Examples
from textcnn_keras.distillation.label_names import TEMPLATE
from textcnn_keras.distillation.teacher import SELF_TRAINING_TEXTS, Read, Teacher, probabilities_of
from textcnn_keras.metrics import cross_entropy
from textcnn_keras.progress import Progress
from textcnn_keras.trained import Trained
from textcnn_keras.vectors.encoder import Encoder
from textcnn_keras.vectors.languages import encoder_for
from textcnn_keras.vectors.sentence_encoder import DEPTHS, MAX_TOKENS, SentenceEncoder
from textcnn_keras.vectors.sources import kind_of

FEW_ROWS = 3000  # from here on, the labels alone teach the CNN about as much
# These bound the encoder's time, whatever the size of the corpus.
MAX_TEACHER_ROWS, MAX_TEACHER_TOKENS, MAX_BLEND_ROWS = 10_000, 400_000, 2_000
# The last layer suits names and few rows. With many, it adds too little to repay its time.
DEPTHS_FOR_MANY = DEPTHS[:-1]

CHUNK = 4000
USUAL_BLEND = np.array([0.7, 0.3, 0.0])  # the teacher's weight, the CNN's, and an offset
TEMPERATURE = 1.5  # of a blend's soft labels


class Student(NamedTuple):
    """The CNN's own probabilities, once it has trained on the labels."""

    transfer: np.ndarray
    validation: np.ndarray
    validation_rows: Examples  # empty where they are too few to fit a blend


def teacher_encoder(settings: Settings, texts: Sequence[str], progress: Progress) -> Encoder | None:
    """The one that `vectors` names, or the automatic one. Only `best` fetches one unasked."""
    kind = kind_of(settings.vectors)
    if kind not in ("auto", "encoder") and settings.preset != "best":
        return None
    encoder = Encoder(settings.vectors if kind == "encoder" else encoder_for(texts), progress)
    _ = encoder.folder  # a failed download should show before any training
    return encoder


def teacher_rows(
    rows: Examples, lengths: np.ndarray, validation_lengths: np.ndarray, seed: int
) -> np.ndarray:
    """As many rows as the encoder has time for, as long as the validation texts, of every class."""
    usable = np.flatnonzero(np.ones(len(rows)) if rows.weights is None else rows.weights)
    if not len(usable):
        return usable
    lengths, wanted = (n.clip(1, MAX_TOKENS) for n in (lengths[usable], validation_lengths))
    octaves = np.log2(lengths).astype(int)
    counts = np.bincount(np.log2(wanted).astype(int), minlength=octaves.max() + 1)
    chances = (1 + counts[octaves]) / np.bincount(octaves)[octaves]
    order = np.argsort(np.random.default_rng(seed).exponential(1 / chances))[:MAX_TEACHER_ROWS]
    chosen, labels = order[lengths[order].cumsum() <= MAX_TEACHER_TOKENS], rows.labels.take(usable)

    classes, places = np.unique(labels.codes, return_index=True)
    missed = places[labels.take(chosen).counts()[classes] == 0]
    return usable[np.append(chosen, np.searchsorted(labels.starts, missed, "right") - 1)]


def soft_labels(
    encoder: Encoder | None,
    model: Trained,
    rows: Examples,
    described: Sequence[str],
    texts: Sequence[str],
    unlabelled: int,
    student: Student | None,
    done: Callable[[int], Any],
) -> np.ndarray:
    """[texts, classes]. The first `unlabelled` texts are real ones, and the rest are snippets."""
    read: Read
    if encoder:
        depths = DEPTHS if len(rows) < FEW_ROWS else DEPTHS_FOR_MANY
        read = SentenceEncoder(encoder, depths, done).read
        described = [text and TEMPLATE.format(text) for text in described]
    else:
        read = _mean_vectors(model, [*rows.texts, *texts[:SELF_TRAINING_TEXTS]], done)
    pool = read(texts[: min(unlabelled, SELF_TRAINING_TEXTS)])
    teacher = Teacher(read, rows, pool, described)
    rest = (read(texts[start : start + CHUNK]) for start in range(len(pool), len(texts), CHUNK))
    logits = np.concatenate([teacher.logits(pool), *map(teacher.logits, rest)], dtype=np.float32)
    if student:
        blend = _best_blend(teacher, read, student, model.multi_label) / TEMPERATURE
        logits = _terms(logits, student.transfer, model.multi_label) @ blend
    elif not model.multi_label and len(snippets := logits[unlabelled:]):
        # The teacher has a bias on made-up texts, which would become the CNN's on real ones.
        real = softmax(logits[:unlabelled], axis=1).mean(axis=0) if unlabelled else teacher.priors
        for _ in range(10):
            snippets += np.log(real.clip(1e-9) / softmax(snippets, axis=1).mean(axis=0).clip(1e-9))
    return probabilities_of(logits, model.multi_label).astype(np.float32)


def _mean_vectors(model: Trained, sample: Sequence[str], done: Callable[[int], Any]) -> Read:
    """In place of an encoder: the IDF-weighted mean of the model's own vectors."""

    def counts(texts: Sequence[str]) -> csr_matrix:
        ids, offsets = model.tokenizer.encode(texts)
        return csr_matrix((np.ones(len(ids), np.float32), ids, offsets), (len(texts), len(table)))

    def read(texts: Sequence[str]) -> np.ndarray:
        done(len(texts))
        sums = counts(texts) @ table
        return (sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-9))[:, None]

    table = model.embedding()
    idf = np.log(1 + len(sample) / (1 + counts(sample).getnnz(axis=0)), dtype=np.float32)
    table = table * idf[:, None]
    return read


def _best_blend(teacher: Teacher, read: Read, student: Student, multi_label: bool) -> np.ndarray:
    """The one with the least validation loss, held near the usual one on few rows."""
    rows = np.random.default_rng(0).permutation(len(student.validation_rows))[:MAX_BLEND_ROWS]
    logits = teacher.logits(read(student.validation_rows.take(rows).texts))
    terms = _terms(logits, student.validation[rows], multi_label)
    targets, weights = student.validation_rows.targets(rows)

    def loss(blend: np.ndarray) -> float:
        losses = cross_entropy(probabilities_of(terms @ blend, multi_label), targets, multi_label)
        return losses @ weights + 4 * np.square(blend - USUAL_BLEND).sum()

    return minimize(loss, USUAL_BLEND, method="Nelder-Mead").x.astype(np.float32)


def _terms(logits: np.ndarray, student: np.ndarray, multi_label: bool) -> np.ndarray:
    """[texts, classes, 3], in the order of USUAL_BLEND."""
    student = student.clip(1e-9, 1 - 1e-7)
    return np.stack(
        [logits, logit(student) if multi_label else np.log(student), np.ones_like(logits)], -1
    )
