"""Read labelled texts from files, and say how they were read."""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from textcnn_keras.data.examples import Examples
from textcnn_keras.data.labels import Labels
from textcnn_keras.data.spool import SpooledTexts
from textcnn_keras.errors import InputError
from textcnn_keras.readers import class_files, parallel, parquet
from textcnn_keras.readers.formats import open_table
from textcnn_keras.readers.labels import Label, with_spellings_merged
from textcnn_keras.readers.options import AUTOMATIC, BY_NAME, ReadOptions, TrainingColumns, as_names
from textcnn_keras.readers.rows import Choice, LabelledRows
from textcnn_keras.readers.source import Source
from textcnn_keras.readers.table import Table


@dataclass(frozen=True)
class Reading:
    examples: Examples
    notes: list[str]  # what was chosen, and what was skipped
    skipped: dict[str, int]  # rows, by reason
    columns: Choice | None = None  # of the first table that has a header
    unlabelled: Sequence[str] = ()  # the texts of the rows that have no label yet


def read_examples(
    paths: str | Path | Sequence[str | Path],
    options: ReadOptions = AUTOMATIC,
    like: Reading | None = None,
) -> Reading:
    """Read files or class folders as one data set. "-" is standard input.

    Give a training set as `like` to have its test set read from the same columns.
    """
    paths = [paths] if isinstance(paths, str | Path) else paths
    if by_name := as_names(options.label_column) == [BY_NAME]:
        options = replace(options, label_column=None)
    if like and not options.split:
        options = replace(options, split="test")
    texts, unlabelled, weights = SpooledTexts(), SpooledTexts(), array("f")
    notes: list[str] = []
    skipped: Counter[str] = Counter()
    columns, read_with = like.columns if like else None, None

    def batches_of_labels() -> Iterator[list[Label]]:
        nonlocal columns, read_with
        for table in _tables(paths, options, by_name, notes):
            rows = LabelledRows(table, options, columns)
            columns = columns or (rows.choice if table.has_header else None)
            read_with = read_with or (rows.read_with if table.has_columns else None)
            for batch in rows:
                texts.extend(batch.texts)
                unlabelled.extend(batch.unlabelled)
                weights.extend(batch.weights)
                yield batch.labels
            notes.extend(rows.notes())
            skipped.update(rows.skipped)

    multi_label = bool(like and like.examples.labels.multi_label)
    labels = Labels.of(chain.from_iterable(batches_of_labels()), multi_label)
    if not len(labels):
        names = ", ".join(map(str, paths))
        raise InputError("\n".join([f"There are no labelled rows in {names}.", *notes]))
    labels, renamed = with_spellings_merged(labels)
    notes += [f"Read the label {old!r} as {new!r}." for old, new in islice(renamed.items(), 10)]
    remembered = asdict(read_with or TrainingColumns(label_separator=options.label_separator))
    examples = Examples(texts, labels, np.array(weights) if weights else None, remembered)
    return Reading(examples, notes, dict(skipped), columns, unlabelled)


def _tables(
    paths: Sequence[str | Path], options: ReadOptions, by_name: bool, notes: list[str]
) -> Iterator[Table]:
    if not by_name and all(parts := [parquet.parts_in(Path(path)) for path in paths]):
        for path, files in zip(paths, parts, strict=True):
            yield parquet.read_parquet(Path(path), list(map(Source, files)), labelled=True)
        return
    paths = class_files.expand(paths, by_name)
    if not by_name and (pairs := parallel.pairs_among(paths, options)):
        if others := set(map(Path, paths)).difference(*pairs):
            notes.append(f"Left out {len(others)} files with no partner, such as {min(others)}.")
        yield from (parallel.read_pair(*pair, options) for pair in pairs)
        return
    folders = [Path(path) for path in paths if Path(path).is_dir()]
    if folders:
        if loose := [Path(path) for path in paths if Path(path) not in folders]:
            notes.append(f"Left out {len(loose)} files in no class folder, such as {loose[0]}.")
        yield class_files.read_class_folders(folders, loose, options.encoding)
        return
    yield from _file_tables([Source(p, options.encoding) for p in paths], options, by_name, notes)


def _file_tables(
    sources: list[Source], options: ReadOptions, by_name: bool, notes: list[str]
) -> Iterator[Table]:
    """The labels are in the files, or else they are the files' names."""
    names = class_files.class_names(sources, by_name)
    may_be_classes = all(names) and len(set(names)) > 1
    if may_be_classes and class_files.are_prose(sources, names, options, by_name):
        yield from map(class_files.read_class_file, sources, names, strict=True)
        return
    plain, named = [], by_name
    for source, name in zip(sources, names, strict=True):
        if not (table := open_table(source, options, labelled=True)):
            plain.append(source)
            continue
        # The first file decides whether the names are the labels, and then all must agree.
        if may_be_classes and not by_name and (named or source is sources[0]):
            named = class_files.lacks_labels(table, options)
            if not named and source is not sources[0]:
                raise InputError(
                    f"{sources[0].name} has no label column, though {source.name} has. "
                    f"Leave it out, or add one. {class_files.IF_CLASSES}"
                )
        yield class_files.with_label(table, name) if named else table
    if 0 < len(plain) < len(sources):
        raise InputError(
            f"{plain[0].name} has no columns, though other files have. Leave it out, or pass "
            "--separator none if every file holds the texts of one class."
        )
    yield from map(class_files.read_class_file, plain, names, strict=False)
    if len(plain) == 1:
        notes.append("If the lines have columns, pass --separator.")
