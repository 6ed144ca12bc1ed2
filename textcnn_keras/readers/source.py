"""From a file's bytes to its lines: gzip, the encoding and the limit on a line's length."""

import codecs
import gzip
import io
import re
import shutil
import sys
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import chardet

from textcnn_keras.errors import InputError
from textcnn_keras.limits import MAX_LINE_BYTES

STANDARD_INPUT = "-"
BLOCK_BYTES = 2**20
ASCII = bytes(range(128))
GZIP_MAGIC = b"\x1f\x8b"
HEAD_ROWS = 1000  # a file's layout is judged on this many rows


class _Cursor(io.RawIOBase):
    """Reads a file that others read too, from a position of its own."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._file.seek(self._position)
        self._position = self._file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._position)
        data = self._file.read(len(buffer))
        buffer[: len(data)], self._position = data, self._position + len(data)
        return len(data)


class Source:
    """A file that can be read many times over. A pipe is first copied to disk."""

    def __init__(self, path: str | Path, encoding: str | None = None) -> None:
        piped = path == STANDARD_INPUT
        self.name = "standard input" if piped else str(path)
        self.path = Path(path)
        self.suffix = Path(self.path.name.lower().removesuffix(".gz")).suffix
        self.is_pipe = piped or not self.path.is_file()
        self._encoding = encoding
        if not piped and (self.path.is_dir() or not self.path.exists()):
            raise InputError(f"There is no file {path}. Check the name and the current folder.")
        if self.is_pipe:
            # The copy has no name, so that it ends with the process, however that ends.
            self._copy = TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._copy.close)
            with nullcontext(sys.stdin.buffer) if piped else self.path.open("rb") as original:
                shutil.copyfileobj(original, self._copy)

    def open(self) -> io.BufferedIOBase:
        file = io.BufferedReader(_Cursor(self._copy)) if self.is_pipe else self.path.open("rb")
        if not file.peek().startswith(GZIP_MAGIC):
            return file
        unpacked = gzip.GzipFile(fileobj=file)
        weakref.finalize(unpacked, file.close)
        return unpacked

    def blocks(self) -> Iterator[bytes]:
        try:
            with self.open() as file:
                yield from within_line_limit(iter(lambda: file.read(BLOCK_BYTES), b""), self.name)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(
                f"{self.name} is a damaged or cut-off gzip file ({error}). Copy it again."
            ) from error

    @cached_property
    def start(self) -> bytes:
        return next(self.blocks(), b"")[:8]

    @cached_property
    def encoding(self) -> str:
        return self._encoding or guess_encoding(self.blocks(), self.name)

    def text(self) -> Iterator[str]:
        return decode(self.blocks(), self.encoding, self.name)

    def lines(self) -> Iterator[str]:
        return chain.from_iterable(map(split_lines, self.text()))

    @cached_property
    def head(self) -> list[str]:
        """The first lines, from the first blocks alone so that long lines cost no more."""
        start = "".join(islice(self.text(), 2))
        return re.split(r"\r\n?|\n", start, maxsplit=HEAD_ROWS)[:HEAD_ROWS]


def peek_input() -> bytes:
    """What has come on standard input so far, left there to be read."""
    stream = sys.stdin.buffer
    if isinstance(stream, io.BufferedReader):
        return stream.peek()
    start = stream.read(BLOCK_BYTES)
    stream.seek(0)
    return start


def live_text(encoding: str | None) -> Iterator[str]:
    """Standard input in runs of whole lines, without waiting for more than has come."""
    stream: Any = sys.stdin.buffer
    blocks = iter(lambda: stream.read1(BLOCK_BYTES), b"")
    first, name = next(blocks, b""), "standard input"
    encoding = encoding or guess_encoding([first], name)
    return decode(within_line_limit(chain([first], blocks), name), encoding, name)


def guess_encoding(blocks: Iterable[bytes], name: str) -> str:
    # ASCII reads the same in most encodings, so the evidence starts where it ends.
    sample = b"".join(islice((b for b in blocks if not b.isascii() or b"\0" in b), 2))
    # One damaged byte would make any detector rule UTF-8 out, and garble every other text.
    valid = sample.decode(errors="ignore").encode()
    if len(valid.translate(None, ASCII)) >= 2 * (len(sample) - len(valid)):
        sample = valid
    era = chardet.EncodingEra.MODERN_WEB
    guess = chardet.detect(sample, max_bytes=2**21, prefer_superset=True, encoding_era=era)
    if not guess["encoding"]:
        raise InputError(f"{name} is not text. If it is, pass its --encoding, such as utf-16.")
    return codecs.lookup(guess["encoding"]).name


def within_line_limit(blocks: Iterable[bytes], name: str) -> Iterator[bytes]:
    length = 0
    for block in blocks:
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1
        length = len(block) - end if end else length + len(block)
        if length > MAX_LINE_BYTES:
            raise InputError(
                f"{name} has a line of more than {MAX_LINE_BYTES // 2**20} MiB, which is the "
                "limit. Save it with one record on each line."
            )
        yield block


def decode(blocks: Iterable[bytes], encoding: str, name: str) -> Iterator[str]:
    """The text in runs of whole lines, each as soon as its bytes have come."""
    rest, lines_done, has_line_feeds = "", 0, False
    try:
        "".encode(encoding)  # refuses codecs that are not for text, such as rot13
        for text in chain(codecs.iterdecode(blocks, encoding), [""]):
            rest += text if lines_done or rest else text.removeprefix("\ufeff")
            has_line_feeds = has_line_feeds or "\n" in text
            if not has_line_feeds:  # old Macs end lines in CR, but a last CR may be half a CRLF
                rest = re.sub(r"\r(?=.)" if text else r"\r", "\n", rest)
            if end := rest.rfind("\n") + 1 if text else len(rest):
                lines_done += rest.count("\n")
                yield rest[:end]
                rest = rest[end:]
    except UnicodeError as error:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        line = lines_done + before.count(b"\n") + 1
        raise InputError(
            f"{name}, line {line}: these bytes are not {encoding}. Retype that line, or pass the "
            "file's encoding, such as --encoding gb18030 or --encoding cp1252."
        ) from error
    except LookupError as error:
        raise InputError(f"--encoding {encoding} is unknown. Try utf-8 or gb18030.") from error


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, this leaves U+2028, U+0085 and form feeds inside their line."""
    lines = (text.replace("\r\n", "\n") if "\r" in text else text).split("\n")
    return lines if lines[-1] else lines[:-1]
