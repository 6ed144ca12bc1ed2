"""word2vec, GloVe and fastText vectors, streamed so that only the useful rows are held."""

import codecs
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from io import BufferedReader
from itertools import batched, chain, islice, repeat
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np

from textcnn_keras.errors import InputError
from textcnn_keras.limits import MAX_LINE_BYTES
from textcnn_keras.progress import Progress
from textcnn_keras.text.characters import UNSPACED, unicode_table
from textcnn_keras.text.vocabulary import MIN_TEXTS, as_entries, looks_like_identifier
from textcnn_keras.vectors.table import Vectors

# Each record is a word, and its numbers in whatever form `_parse` takes. Few are ever parsed.
type Record = tuple[str, Any]

OTHER_FORMATS = {
    b"\xba\x16\x4f\x2f": "a fastText .bin model. Pass the .vec file that comes with it",
    b"\x80": "a pickle, such as a gensim .model, and opening one can run code. If you trust it, "
    "pass gensim's loaded KeyedVectors in Python, or convert it with save_word2vec_format",
    b"PK\x03\x04": "a zip archive. Unpack it, and pass the vector file inside",
}


def word_vectors(source: Any, units: Counter[str], frequent: int, progress: Progress) -> Vectors:
    """The first `frequent` vectors, then those of the words that may be common in `units`."""
    if not isinstance(source, str):
        records = zip(map(str, source.index_to_key), source.vectors, strict=True)
        return _select(records, source.vector_size, units, frequent, progress)
    path = Path(source).expanduser()
    with path.open("rb") as raw:
        file: Any = BufferedReader(gzip.open(raw)) if raw.peek(2)[:2] == b"\x1f\x8b" else raw  # noqa: SIM115
        try:
            return _select(*_read(file, path), units, frequent, progress)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path} is cut off or damaged. Download it again.") from error


def _read(file: BufferedReader, path: Path) -> tuple[Iterator[Record], int]:
    first = file.readline(MAX_LINE_BYTES).removeprefix(codecs.BOM_UTF8)
    for signature, advice in OTHER_FORMATS.items():
        if first.startswith(signature):
            raise InputError(f"{path} is {advice}.")
    lines = iter(lambda: file.readline(MAX_LINE_BYTES), b"")
    header = first.split()
    if len(header) != 2 or not all(field.isdigit() for field in header):  # GloVe has none
        head = [first, *islice(lines, 20)]
        return _text_records(chain(head, lines), 0), mode(len(line.split()) - 1 for line in head)
    count, dim = map(int, header)
    # Text never holds control bytes, and a few float32 vectors nearly always do.
    start = file.peek(4096)
    if any(byte < 9 for byte in start) or not re.search(rb" -?\d[\d.e-]*\s", start):
        return _binary_records(file, count, dim), dim
    return _text_records(lines, count), dim


def _text_records(lines: Iterable[bytes], expected: int) -> Iterator[Record]:
    for line in lines:
        expected -= 1
        if len(fields := line.split(maxsplit=1)) == 2:
            yield fields[0].decode(errors="replace"), fields[1]
    if expected > 0:
        raise EOFError


def _binary_records(file: BufferedReader, count: int, dim: int) -> Iterator[Record]:
    block, start = b"", 0
    for _ in range(count):
        while (space := block.find(b" ", start)) < 0 or space + 1 + 4 * dim > len(block):
            if not (more := file.read(2**20)) or len(block) - start > MAX_LINE_BYTES:
                raise EOFError
            block, start = block[start:] + more, 0
        yield (
            block[start:space].decode(errors="replace"),
            np.frombuffer(block, "<f4", dim, space + 1),
        )
        start = space + 1 + 4 * dim


def _parse(numbers: Any) -> np.ndarray | None:
    try:
        return np.array(numbers.split() if isinstance(numbers, bytes) else numbers, np.float32)
    except ValueError:
        return None


def _select(
    records: Iterator[Record], dim: int, units: Counter[str], frequent: int, progress: Progress
) -> Vectors:
    kind = unicode_table().kind
    runs = [unit for unit in units if kind(unit[0]) == UNSPACED]
    short = {run[i : i + size] for run in runs for size in (1, 2) for i in range(len(run))}

    def may_be_in_a_run(entry: str) -> bool:
        return entry[0] in short and all(entry[i : i + 2] in short for i in range(len(entry)))

    rows: dict[str, np.ndarray] = {}
    total = unusable = 0
    for chunk in batched(records, 4096, strict=False):
        total += len(chunk)
        entries = as_entries([word for word, _ in chunk], repeat(False))
        for entry, (_, numbers) in zip(entries, chunk, strict=True):
            # Of "The" and "the", the more frequent comes first. U+FFFD marks cut-off UTF-8.
            if entry is None or entry in rows or "\ufffd" in entry or looks_like_identifier(entry):
                unusable += 1
            elif len(rows) < frequent or units[entry] >= MIN_TEXTS or may_be_in_a_run(entry):
                vector = _parse(numbers)
                if vector is None or len(vector) != dim or not np.isfinite(vector).all():
                    unusable += 1
                else:
                    rows[entry] = vector
    if not rows:
        raise InputError(
            "The vector file holds no usable vector. Each line should be a word and its numbers, "
            "as word2vec, GloVe and fastText's .vec have them."
        )
    progress.note(
        f"Vectors: read {total:,} of {dim} dimensions, kept {len(rows):,}, and skipped "
        f"{unusable:,} that are repeated, malformed, numbers, codes or phrases."
    )
    return Vectors(list(rows), np.stack(list(rows.values())))
