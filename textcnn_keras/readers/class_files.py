"""Data whose labels are names on disk: a folder per class, or a file per class."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from textcnn_keras.data.labels import NUMBER
from textcnn_keras.errors import InputError
from textcnn_keras.readers.columns import Columns
from textcnn_keras.readers.dialect import SEPARATORS
from textcnn_keras.readers.formats import unmarked_dialect
from textcnn_keras.readers.names import SPLIT_NAMES, is_label_name, plain
from textcnn_keras.readers.options import BY_NAME, ReadOptions
from textcnn_keras.readers.source import Source
from textcnn_keras.readers.table import Table, at_width, filled

PART_NAME = re.compile(rf"({'|'.join(SPLIT_NAMES)}|part|shard|chunk|batch|data)(_?\d\w*)?|")
TABLE_ENDINGS = {"csv", "tsv", "json", "jsonl", "ndjson", "xls", "xlsx", "ods", "parquet"}
ENDINGS = {"txt", "text", "utf8", "gz"} | TABLE_ENDINGS
IF_CLASSES = f"If the names are the classes, pass --label-column {BY_NAME}."
NOT_DATA = re.compile(r"(?i)\..*|__MACOSX|_SUCCESS|thumbs\.db|desktop\.ini|~\$.*")
ABOUT_DATA = re.compile(r"(?i:readme(\..*)?|licen[cs]e(\.md|\.rst)?)|LICEN[CS]E\..*")
COLUMNS = ["label", "text"]


def contents(folder: Path) -> list[Path]:
    """What a folder holds, without what operating systems and authors leave beside data."""
    paths = (path for path in folder.iterdir() if not NOT_DATA.fullmatch(path.name))
    return sorted(path for path in paths if path.is_dir() or not _is_about_data(path))


def _is_about_data(path: Path) -> bool:
    if ABOUT_DATA.fullmatch(path.name):
        return True
    return path.stem.lower() in ("license", "licence") and b"Copyright" in path.read_bytes()[:999]


def expand(paths: Sequence[str | Path], by_name: bool) -> list[str | Path]:
    """One folder stands for the class folders or the files in it."""
    folder = Path(paths[0])
    if len(paths) > 1 or not folder.is_dir():
        return list(paths)
    inside = contents(folder)
    if not inside:
        raise InputError(f"The folder {folder} is empty. Give a file, or a folder for each class.")
    splits = SPLIT_NAMES.intersection(
        word
        for path in inside
        for word in ([plain(path.name)] if path.is_dir() else plain(path.name).split("_"))
    )
    if len(splits) > 1 and not by_name:
        raise InputError(
            f"{folder} holds several parts of a data set ({', '.join(sorted(splits))}). "
            f"Give the training part as DATA and the test part with --test. {IF_CLASSES}"
        )
    return list(inside)


def read_class_folders(folders: list[Path], loose: list[Path], encoding: str | None) -> Table:
    """Each file under a folder is one text, labelled with the folder's name."""

    def documents(folder: Path) -> Iterator[Path]:
        for path in contents(folder):
            yield from documents(path) if path.is_dir() else [path]

    def text(path: Path) -> str:
        source = Source(path, encoding)
        if source.suffix[1:] in TABLE_ENDINGS:
            raise InputError(
                f"{path} is a table, but in a folder for each class each file is one text. "
                "Give the data files themselves, not their folder."
            )
        return "\n".join(source.lines()).strip()

    beside = sum(path.stat().st_size for path in loose if path.exists())
    if beside and beside > sum(path.stat().st_size for top in folders for path in documents(top)):
        raise InputError(
            f"Files such as {loose[0]} hold more than the folders beside them. "
            "Give either the data files or the class folders, by name."
        )
    rows = ([folder.resolve().name, text(path)] for folder in folders for path in documents(folder))
    return Table(
        str(folders[0].parent), "a folder for each class", COLUMNS, rows, has_columns=False
    )


def class_names(sources: list[Source], by_name: bool) -> list[str]:
    """What sets each file's name apart, or "" where that names a part of a data set."""
    names = [
        [part for part in source.path.name.split(".") if part.lower() not in ENDINGS]
        for source in sources
    ]
    shared = set.intersection(*map(set, names)) | SPLIT_NAMES
    labels = [
        ""
        if source.is_pipe
        else ".".join(p for p in parts if p not in shared) or "".join(parts[-1:])
        for source, parts in zip(sources, names, strict=True)
    ]
    if (by_name and len(labels) > 1) or set(map(plain, labels)) == {"valid", "invalid"}:
        return labels
    return ["" if PART_NAME.fullmatch(plain(label)) else label for label in labels]


def are_prose(sources: list[Source], names: list[str], options: ReadOptions, by_name: bool) -> bool:
    """Whether files named like classes hold bare texts, whatever marks recur in their lines."""
    dialects = [dialect for source in sources if (dialect := unmarked_dialect(source, options))]
    if len(dialects) < len(sources):
        return False
    labels = [dialect.labels for dialect in dialects]
    varied = any(len(found) > 1 for found in labels)
    if not all(labels) or (not varied and len(set().union(*labels)) == 1):
        return True  # labels would be in every file, and would tell some lines from others
    first = dialects[0]
    stated = plain(names[0]) in map(plain, first.labels) or all(map(NUMBER.fullmatch, first.labels))
    if stated or (varied and not first.padded and first.separator in SEPARATORS):
        return False
    if not by_name:
        raise InputError(
            f"In {first.source.name}, {max(first.labels)[:30]!r} recurs, and could be "
            f"a label or part of the texts. If it is a label, pass --separator "
            f"{first.separator!r}. {IF_CLASSES}"
        )
    return True


def lacks_labels(table: Table, options: ReadOptions) -> bool:
    """Whether one of several tables, named like a class, has only that name for a label."""
    if not any(map(filled, table.head)):
        return False
    if (columns := Columns(table, options)).options.label_column:
        return False
    found = [column.name for column in columns.label_candidates(columns.texts())]
    if found and table.has_header and not any(map(is_label_name, found)):
        raise InputError(
            f"The labels could be the names of the files, such as {table.name}, or the column "
            f"{found[0]!r}. Pass --label-column {BY_NAME} or --label-column {found[0]!r}."
        )
    return not found


def with_label(table: Table, label: str) -> Table:
    """The table with one more column, which holds its file's name."""
    if not label:
        raise InputError(f"The name of {table.name} is not that of a class. Give a file for each.")
    width = len(table.columns)
    rows = ([*at_width(row, width), label] if filled(row) else [] for row in table.rows)
    description = f"{table.description}, all labelled {label!r}"
    return replace(table, description=description, columns=[*table.columns, BY_NAME], rows=rows)


def read_class_file(source: Source, label: str) -> Table:
    """Each line is one text, labelled with the name of its file."""
    if not any(map(str.strip, source.lines())):
        raise InputError(f"{source.name} is empty. Check that it was saved or copied whole.")
    if not label:
        raise InputError(
            f"{source.name} has no labels that can be read with certainty. If each line holds one, "
            f"pass the delimiter, such as --separator space. {IF_CLASSES}"
        )
    description = f"one text on each line, all labelled {label!r}, {source.encoding}"
    rows = ([label, line] if line.strip() else [] for line in source.lines())
    return Table(source.name, description, COLUMNS, rows, has_columns=False)
