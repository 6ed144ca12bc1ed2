"""Static vectors from a sentence encoder: each entry of its vocabulary goes through it alone.

The results are cached for each script, so a Chinese corpus never waits for the Cyrillic entries.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from textcnn_keras.atomic import replacing
from textcnn_keras.cache import cache_folder
from textcnn_keras.progress import Progress
from textcnn_keras.text.tokenizer import INSIDE_WORD
from textcnn_keras.text.vocabulary import as_entries
from textcnn_keras.vectors.encoder import Encoder, hub_identity
from textcnn_keras.vectors.languages import NO_SCRIPT, REVISIONS, script_of
from textcnn_keras.vectors.table import Vectors, standardised

MAIN_SHARE, MINOR_SHARE = 0.2, 0.002  # of the corpus's letters
MINOR_ENTRIES = 4000


def distilled_vectors(name: str, units: Counter[str], dim: int, progress: Progress) -> Vectors:
    progress.note(f"Vectors: distilled from {name}.")
    encoder = Encoder(name, progress)
    parts = [_cached_part(encoder, *wanted, progress) for wanted in _scripts(units).items()]
    entries, ids, table = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(ids)  # vocabularies list their frequent entries first
    # The cache may have been written with another character table, so respell its entries.
    cached = entries[order].tolist()
    words = [entry.removeprefix(INSIDE_WORD) for entry in cached]
    rows = _first_places(as_entries(words, map(str.__ne__, words, cached, strict=True)))
    return Vectors(list(rows), _principal_components(table[order[list(rows.values())]], dim))


def vectors_folder(identity: str) -> Path:
    return cache_folder(f"vectors-1/{identity}")


def _first_places(entries: list[str | None]) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, entry in enumerate(entries):
        if entry:
            places.setdefault(entry, place)
    return places


def _scripts(units: Counter[str]) -> dict[str, int | None]:
    """The corpus's scripts, and how many of the encoder's entries each one deserves."""
    letters: Counter[str] = Counter()
    for unit, count in units.items():
        letters[script_of(unit[0])] += count * len(unit)
    del letters[NO_SCRIPT]
    shares = {script: count / letters.total() for script, count in letters.items()}
    return {NO_SCRIPT: None} | {
        script: None if share >= MAIN_SHARE else MINOR_ENTRIES
        for script, share in shares.items()
        if share >= MINOR_SHARE
    }


def _cached_part(
    encoder: Encoder, script: str, limit: int | None, progress: Progress
) -> tuple[np.ndarray, ...]:
    for key in _cache_keys(encoder):
        path = vectors_folder(key) / f"{script}-{limit or 'all'}.npz"
        if path.exists():
            break
    else:
        from textcnn_keras.vectors.sentence_encoder import DEPTHS, SentenceEncoder  # and Keras

        ids = _first_places(as_entries(*encoder.pieces()))
        entries = [e for e in ids if script_of(e.removeprefix(INSIDE_WORD)[0]) == script][:limit]
        chosen = [ids[entry] for entry in entries]
        with progress.bar(f"Distilling {script.title()} vectors, once", len(chosen)) as bar:
            table = SentenceEncoder(encoder, DEPTHS, bar.update).read_pieces(chosen)
        with replacing(path) as file:
            np.savez(file, np.array(entries, str), np.array(chosen, int), table.astype("float16"))
    with np.load(path) as saved:
        return tuple(saved.values())


def _cache_keys(encoder: Encoder) -> Iterator[str]:
    """The pinned revision's, which takes no download to know, then that of the files at hand."""
    if encoder.name in REVISIONS and not Path(encoder.name).is_dir():
        yield hub_identity(encoder.name, REVISIONS[encoder.name])
    yield encoder.identity


def _principal_components(table: np.ndarray, dim: int) -> np.ndarray:
    # The outputs know more of meaning, and the inputs keep rare entries apart. Both count alike.
    centred = np.hstack([standardised(table[:, half].astype(np.float32)) for half in (0, 1)])
    _, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    # Asked for more dimensions than the encoder has, repeat its axes.
    chosen = axes[:, ::-1].take(np.arange(dim), axis=1, mode="wrap")
    return standardised(centred @ chosen.astype(np.float32))
