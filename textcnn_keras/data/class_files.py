"""Data whose labels are names on disk: a folder per class, or a file per class."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from textcnn_keras.data.names import plain
from textcnn_keras.data.source import Source
from textcnn_keras.data.table import Row, Table
from textcnn_keras.errors import InputError

SPLIT_NAMES = {"train", "training", "test", "testing", "dev", "val", "valid", "validation"}
PLAIN_ENDINGS = {"txt", "text", "utf8", "gz"}
NOT_DATA = re.compile(
    r"\..*|__MACOSX|thumbs\.db|desktop\.ini|~\$.*|(readme|licen[cs]e)(\..*)?", re.IGNORECASE
)
COLUMNS = ["label", "text"]


def contents(folder: Path) -> list[Path]:
    """What a folder holds, without what operating systems and authors leave beside data."""
    return sorted(path for path in folder.iterdir() if not NOT_DATA.fullmatch(path.name))


def expand(paths: Sequence[str | Path]) -> list[str | Path]:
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
    if len(splits) > 1:
        raise InputError(
            f"{folder} holds several parts of a data set ({', '.join(sorted(splits))}). "
            "Give the training part as DATA and the test part with --test."
        )
    return list(inside)


def read_class_folders(folders: list[Path], encoding: str | None) -> Table:
    """Each file under a folder is one text, labelled with the folder's name."""

    def documents(folder: Path) -> Iterator[Path]:
        for path in contents(folder):
            yield from documents(path) if path.is_dir() else [path]

    rows = (
        [folder.resolve().name, "\n".join(Source(path, encoding).lines()).strip()]
        for folder in folders
        for path in documents(folder)
    )
    return Table(
        str(folders[0].parent), "a folder for each class", COLUMNS, rows, has_columns=False
    )


def read_class_files(sources: list[Source]) -> Iterator[Table]:
    """Each line is one text, labelled with the part of the file's name that sets it apart."""
    names = [
        [part for part in source.path.name.split(".") if part.lower() not in PLAIN_ENDINGS]
        for source in sources
    ]
    shared = set.intersection(*map(set, names)) | SPLIT_NAMES
    for source, parts in zip(sources, names, strict=True):
        if not any(map(str.strip, source.lines())):
            raise InputError(f"{source.name} is empty. Check that it was saved or copied whole.")
        label = ".".join(part for part in parts if part not in shared) or "".join(parts[-1:])
        if source.is_pipe or plain(label) in SPLIT_NAMES | {""}:
            raise InputError(
                f"{source.name} has no labels that can be found. If each line holds one, pass "
                "what parts it from the text as --separator, such as --separator ' '."
            )
        description = f"one text on each line, all labelled {label!r}, {source.encoding}"
        if len(sources) == 1:
            description += ". If the lines have columns, pass --separator"
        yield Table(
            source.name, description, COLUMNS, _labelled_lines(source, label), has_columns=False
        )


def _labelled_lines(source: Source, label: str) -> Iterator[Row]:
    return ([label, line] if line.strip() else [] for line in source.lines())
