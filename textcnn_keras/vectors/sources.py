"""Turns the `vectors` setting and the training texts into a tokenizer and its embedding."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from textcnn_keras.config import CHANNELS, Settings
from textcnn_keras.data.spool import in_chunks
from textcnn_keras.errors import InputError
from textcnn_keras.progress import Progress
from textcnn_keras.rounding import rounded
from textcnn_keras.store import HUB_NAME
from textcnn_keras.text.tokenizer import INSIDE_WORD, SPECIAL_TOKENS, Tokenizer
from textcnn_keras.text.vocabulary import choose_vocabulary, count_tokens, count_units
from textcnn_keras.trained import Trained
from textcnn_keras.vectors import files
from textcnn_keras.vectors.distil import distilled_vectors
from textcnn_keras.vectors.languages import encoder_for
from textcnn_keras.vectors.table import Vectors
from textcnn_keras.vectors.word2vec import word2vec_rows

MIN_ROUNDED_BYTES = 1_000_000  # a smaller embedding has too little to gain


def kind_of(vectors: Any) -> str:
    """auto, random, word2vec, encoder, or words: a file or KeyedVectors."""
    if not isinstance(vectors, str):
        return "words"
    if vectors in {"auto", "random", "word2vec"}:
        return vectors
    if Path(vectors).expanduser().is_file():
        return "words"
    if Path(vectors).expanduser().is_dir() or HUB_NAME.fullmatch(vectors):
        return "encoder"
    raise InputError(
        f"There is no vector file or encoder folder at {vectors}. vectors takes auto, random, "
        "word2vec, a file, a folder, or a Hugging Face name such as intfloat/e5-small-v2."
    )


def initial_embedding(
    texts: Sequence[str], settings: Settings, progress: Progress
) -> tuple[Tokenizer, np.ndarray, float]:
    """The tokenizer, its rows, and the share of the text that has no pretrained vector."""
    units = count_units(in_chunks(texts))
    if not units:
        raise InputError("Every training text is empty. Check that the right column is read.")
    known = _pretrained(texts, units, settings, progress)
    kind, size = kind_of(settings.vectors), settings.max_vocabulary
    # Past its first words, a file gave only those that the texts hold.
    public = size if kind == "words" else len(known.entries)
    entries, candidates = known.entries[:public], known.entries[public:]
    tokenizer = Tokenizer(choose_vocabulary(in_chunks(texts), units, entries, size, candidates))
    rows, is_random = known.rows_for(tokenizer, settings.seed)
    uses = count_tokens(units, tokenizer)
    if kind == "encoder":
        rows /= len(CHANNELS[settings.channels])  # the filters see the sum
    if known.entries:
        progress.note(_coverage(uses, tokenizer, known))
    elif kind == "word2vec":
        progress.note("Learning word2vec vectors from the training texts.")
        rows = word2vec_rows(texts, tokenizer, uses, rows, settings.seed)
    if kind != "words" and rows.nbytes >= MIN_ROUNDED_BYTES:  # a user's vectors stay exact
        rows = rounded(rows)
    return tokenizer, rows, float(np.average(is_random, weights=uses))


def extended_tokenizer(parent: Trained, texts: Sequence[str], size: int) -> Tokenizer:
    """The parent's, with the entries that `texts` add, as far as `size` has room for them."""
    table, kept = parent.tokenizer.characters, parent.tokenizer.vocabulary
    units, doubtful = count_units(in_chunks(texts), table), []
    if table.is_format_1:  # which took any string of its texts, so each must earn its place again
        public = {*SPECIAL_TOKENS, *(e for e in kept if len(e.removeprefix(INSIDE_WORD)) == 1)}
        with suppress(InputError):  # vectors that are gone vouch for nothing
            found = _pretrained(texts, units, parent.settings, Progress(False))
            from_file = kind_of(parent.settings.vectors) == "words"
            public.update(found.entries[:size] if from_file else found.entries)
        kept, doubtful = [e for e in kept if e in public], [e for e in kept if e not in public]
    known = kept[len(SPECIAL_TOKENS) :]
    wanted = choose_vocabulary(in_chunks(texts), units, known, size, doubtful, table)
    return Tokenizer(list(dict.fromkeys([*kept, *wanted]))[: max(size, len(kept))], table)


def _pretrained(
    texts: Sequence[str], units: Counter[str], settings: Settings, progress: Progress
) -> Vectors:
    match kind_of(settings.vectors):
        case "auto":
            return distilled_vectors(encoder_for(texts), units, settings.embedding_dim, progress)
        case "encoder":
            return distilled_vectors(settings.vectors, units, settings.embedding_dim, progress)
        case "words":
            return files.word_vectors(settings.vectors, units, settings.max_vocabulary, progress)
    return Vectors([], np.empty((0, settings.embedding_dim), np.float32))


def _coverage(uses: np.ndarray, tokenizer: Tokenizer, known: Vectors) -> str:
    entries = set(known.entries)
    found = uses[[token in entries for token in tokenizer.vocabulary]]
    return (
        f"Vector coverage: {np.count_nonzero(found):,} of {np.count_nonzero(uses):,} distinct "
        f"training tokens, {found.sum() / uses.sum():.1%} of the text."
    )
