"""Finds a text file's CSV dialect: the one under which labels repeat and the rows agree."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

from textcnn_keras.data.labels import NUMBER
from textcnn_keras.errors import InputError
from textcnn_keras.limits import MAX_LINE_BYTES
from textcnn_keras.readers.header import Layout, find_layout, usual_width
from textcnn_keras.readers.options import ReadOptions
from textcnn_keras.readers.source import Source
from textcnn_keras.readers.table import Column, filled

# In order of preference: prose is full of commas, so they are the weakest evidence.
SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma"}
RARE_SEPARATOR = re.compile(r"_[^\w\s]_|<\w+>|::+|(?:(?<=\S)|(?=\S+ ))[@#~^|$*=+§¦\x01-\x08\x1f]+")
EXCEL_HINT = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE)
LONE_BACKSLASH = re.compile(r"""(\\[\\"'])|(\\)""")  # group 2; group 1 is an escape
REGULAR = 0.8  # a table has at least this share of its rows at full width

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


@dataclass(frozen=True)
class Dialect:
    """A separator and a quoting style, and what the file's head looks like when split by them."""

    source: Source
    options: ReadOptions
    separator: str
    quote: str = ""
    escaped: bool = False  # a quote mark inside a field is \" and not ""

    @cached_property
    def padded(self) -> bool:
        """Whether a space follows the separator, as it follows a comma in prose."""
        lines = re.sub(r'"[^"]*"', '""', "\n".join(self._head_lines)).split("\n")
        return {line.partition(self.separator)[2][:1] for line in lines} - {""} == {" "}

    @property
    def _head_lines(self) -> list[str]:
        return self.source.head[bool(_hinted_separator(self.source)) :]

    @cached_property
    def head(self) -> list[list[str]]:
        return list(self._reader(iter(self._head_lines), self.padded, strict=False))

    @cached_property
    def layout(self) -> Layout:
        width, rows = usual_width(self.head), [row for row in self.head if len(row) > 1]
        if self.separator != "\t" and sum(len(row) == width for row in rows) < 0.95 * len(rows):
            # The texts hold separators, most of them before a space. The narrow rows tell.
            tight = Counter(sum(cell[:1] != " " for cell in row[1:]) + 1 for row in rows)
            narrow = min((n for n in tight if tight[n] > max(len(rows) / 20, 1)), default=width)
            width = min(width, max(narrow, 2))
        return find_layout(self.head, self.options, width)

    @cached_property
    def body(self) -> list[list[str]]:
        return [row for row in self.head[self.layout.start :] if any(map(str.strip, row))]

    @property
    def agreement(self) -> float:
        widths = [len(row) for row in self.body]
        return widths.count(self.layout.width) / len(widths) if widths else 1

    @cached_property
    def labels(self) -> set[str]:
        """The values of the shortest column that repeats, if nearly every row has one."""
        rows = [row for row in self.body if len(row) >= self.layout.width > 1]
        places = [*range(self.layout.width - 1), -1]
        columns = [Column(at, "", filled([row[at] for row in rows])) for at in places]
        found = [c for c in columns if c.repeats and len(c.values) >= REGULAR * len(self.body)]
        return set(min(found, key=lambda column: column.length).values) if found else set()

    @property
    def evidence(self) -> tuple[bool | float, ...]:
        """What speaks for this dialect, the strongest sign first."""
        wide, named, labels = self.layout.width > 1, self.layout.by_name, bool(self.labels)
        tabs, unlike_prose = wide and self.separator == "\t", labels and not self.padded
        usual = self.separator in SEPARATORS and (wide or self.separator == ",")
        return wide and named, named, tabs, labels, unlike_prose, usual, self.agreement

    def rows(self) -> Any:
        """A `csv.reader`, whose `line_num` is the line that the last row ended on."""
        lines = chain.from_iterable(io.StringIO(text, "") for text in self.source.text())
        reader = self._reader(lines, self.padded and self.layout.width > 1, strict=True)
        list(islice(reader, bool(_hinted_separator(self.source))))
        return reader

    def _reader(self, lines: Iterator[str], padded: bool, strict: bool) -> Any:
        if not self.quote:
            return _Splitter(lines, self.separator)
        return csv.reader(
            (LONE_BACKSLASH.sub(r"\1\2\2", line) for line in lines) if self.escaped else lines,
            delimiter=self.separator,
            quotechar=self.quote,
            skipinitialspace=padded,
            escapechar="\\" if self.escaped else None,
            strict=strict,
        )


class _Splitter:
    """Like `csv.reader` with no quoting, but for a separator of any length."""

    def __init__(self, lines: Iterator[str], separator: str) -> None:
        self.line_num, self._rows = 0, self._split(lines, separator)

    def __iter__(self) -> Iterator[list[str]]:
        return self._rows

    def _split(self, lines: Iterator[str], separator: str) -> Iterator[list[str]]:
        cuts = 1 if separator == " " else -1  # a space can only separate a label from its text
        for self.line_num, line in enumerate(lines, 1):
            yield text.split(separator, cuts) if (text := line.rstrip("\r\n")) else []


def find_dialect(source: Source, options: ReadOptions, labelled: bool) -> Dialect:
    given = options.separator or _hinted_separator(source)
    tried = []
    for separator in [given] if given else _separators_in(filled(source.head[:100])):
        dialects = [Dialect(source, options, separator, q) for q in _quote_marks(source, separator)]
        tried.append(max(dialects, key=lambda dialect: dialect.evidence))
    likely = [
        dialect
        for dialect in tried
        if dialect.separator in (given, *SEPARATORS)
        or (dialect.layout.by_name and dialect.layout.width > 1)
        or (labelled and dialect.labels)
    ]
    best, *others = sorted(likely, key=lambda dialect: dialect.evidence, reverse=True)
    rival = next((other for other in others if other.evidence == best.evidence), None)
    if labelled and rival and best.labels and not best.layout.by_name:
        decimal_commas = rival.separator == "," and all(map(NUMBER.fullmatch, best.labels))
        if not decimal_commas and rival.separator != options.label_separator:
            raise InputError(
                f"The columns of {source.name} could be separated by {best.separator!r} or by "
                f"{rival.separator!r}. Pass the right one as --separator."
            )
    return best


def _separators_in(lines: list[str]) -> list[str]:
    usual = [mark for mark in SEPARATORS if mark == "," or any(mark in line for line in lines)]
    marks = Counter(mark for line in lines for mark in set(RARE_SEPARATOR.findall(line[:2000])))
    rare = [mark for mark in sorted(marks) if marks[mark] >= len(lines) / 2]
    return list(dict.fromkeys(usual + rare[:3]))


def _quote_marks(source: Source, separator: str) -> list[str]:
    """Those worth trying, in order of preference. "" is none."""
    if not can_quote(separator):
        return [""]
    text, mark = "\n".join(source.head), re.escape(separator)
    field = re.compile(rf"(?m)(?:^|(?<={mark})) ?'([^']*(?:''[^']*)*)'(?={mark}|$)")
    inside, outside = field.findall(text), field.sub("", text)
    # Apostrophes are common, so they quote only where no writer would have left them so.
    is_needed = any(separator in found and "\n" not in found for found in inside)
    is_strict = "'" not in outside and (
        len(inside) > len(source.head) / 2 or "''" in "".join(inside)
    )
    return ["'"] * (is_needed or is_strict) + ['"'] + [""] * ('"' in text)


def can_quote(separator: str) -> bool:
    return len(separator) == 1 and separator not in " \"'\r\n"


def _hinted_separator(source: Source) -> str | None:
    hint = EXCEL_HINT.fullmatch(source.head[0])
    return hint[1] if hint else None
