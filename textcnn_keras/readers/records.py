"""JSON, JSON Lines and YAML as tables."""

import json
import re
from collections.abc import Callable, Collection, Iterable
from itertools import islice
from typing import Any

from textcnn_keras.data.labels import NUMBER
from textcnn_keras.errors import InputError
from textcnn_keras.readers import names
from textcnn_keras.readers.header import grid_table
from textcnn_keras.readers.names import SPLIT_NAMES, TEXT_NAMES, plain
from textcnn_keras.readers.options import NO_MODEL, ReadOptions
from textcnn_keras.readers.source import HEAD_ROWS, Source
from textcnn_keras.readers.table import Table, filled
from textcnn_keras.readers.tools import DOCCANO, Record, intent_examples, tool_behind

JSON_START = re.compile(r'\s*(\{\s*"[^"]*"\s*:|\[\s*(\{\s*"|\[\s*["\d]))')
# They are read twice: for their keys, then for their values.
type Records = Callable[[], Iterable[Any]]


def is_json(source: Source) -> bool:
    start = "".join(source.head[:5])
    return source.suffix in (".json", ".jsonl", ".ndjson") or bool(JSON_START.match(start))


def read_json(source: Source, options: ReadOptions, labelled: bool) -> Table:
    def parsed_lines() -> Iterable[Any]:
        numbered = enumerate(source.lines(), 1)
        return (_parse(line, source, number) for number, line in numbered if line.strip())

    if not _is_one_document(source):
        description = f"JSON Lines, {source.encoding}"
        return records_table(source.name, description, parsed_lines, options, labelled)
    document, description = _parse("".join(source.text()), source, 1), f"JSON, {source.encoding}"
    if split := _choose_split(document, source.name, options):
        description += f", the split {split!r} of {', '.join(document)} (choose with --split)"
        document = document[split]
    records = _records_of(document, source.name, options)
    return records_table(source.name, description, lambda: records, options, labelled)


def is_yaml(source: Source) -> bool:
    return source.suffix in (".yml", ".yaml") or "nlu:" in filled(source.head[:20])


def read_yaml(source: Source) -> Table:
    import yaml

    try:  # this loader keeps an intent named no or 01 as written
        document = yaml.load("".join(source.text()), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{source.name} is not valid YAML. Correct it:\n{error}") from error
    if not isinstance(document, dict) or not isinstance(document.get("nlu"), list):
        raise InputError(f"{source.name} has no list named nlu. Give Rasa's file of intents.")
    rows = (list(record.values()) for record in intent_examples(document["nlu"]))
    return Table(source.name, f"Rasa YAML, {source.encoding}", ["text", "intent"], rows)


def records_table(
    name: str, description: str, records: Records, options: ReadOptions, labelled: bool
) -> Table:
    head = [record for record in islice(records(), HEAD_ROWS) if isinstance(record, dict)]
    tool = tool_behind(head) if labelled else None
    if tool is DOCCANO and options.label_separator:
        tool = None  # the user has said that an empty cell means "none applies"
    whole = _soft_label_keys(list(map(tool.read, head)) if tool else head, options)
    # Records that are to be written out again keep their shape, unless it hides the text.
    as_they_are = not labelled and head and not TEXT_NAMES.isdisjoint(map(plain, head[0]))

    def shaped(record: Record) -> Record:
        return record if as_they_are else _flattened(tool.read(record) if tool else record, whole)

    keys: Record = {}  # a key may first appear in any record
    kinds = set()
    for record in records():
        kinds.add(type(record))
        keys.update(shaped(record) if isinstance(record, dict) else {})
    if kinds == {list}:
        return grid_table(name, description, iter(records()), options)
    if kinds <= {str}:
        return Table(name, description, ["text"], ([text] for text in records()))
    if kinds - {dict}:
        raise InputError(
            f"{name} holds JSON values that are not objects. "
            'Give each record the form {"text": ..., "label": ...}.'
        )
    rows = (list(map(record.get, keys)) for record in map(shaped, records()))
    return Table(name, f"{tool.name} {description}" if tool else description, list(keys), rows)


def _soft_label_keys(head: list[Record], options: ReadOptions) -> set[str]:
    """The label keys that hold a {label: probability}, unless a part of that was asked for."""
    expected = options.expected_names
    return {
        key
        for record in head
        for key, cell in record.items()
        if isinstance(cell, dict)
        and (names.is_label_name(key) or plain(key) in expected)
        and expected.isdisjoint(plain(f"{key}.{inner}") for inner in cell)
        and not all(map(names.is_bookkeeping, cell))  # such as {"id": 3}
        and all(NUMBER.fullmatch(str(value)) for value in cell.values() if value is not None)
    }


def _flattened(record: Record, whole: Collection[str] = ()) -> Record:
    """Values in nested objects get names such as "data.text"."""
    flat: Record = {}
    for key, value in record.items():
        if isinstance(value, dict) and key not in whole:
            flat |= {f"{key}.{inner}": cell for inner, cell in _flattened(value).items()}
        else:
            flat[key] = value
    return flat


def _is_one_document(source: Source) -> bool:
    lines = list(islice(filter(str.strip, source.lines()), 2))
    try:
        json.loads(lines[0] if len(lines) > 1 else "")
    except ValueError, RecursionError:
        return bool(lines)
    return False


def _parse(text: str, source: Source, first_line: int) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        raise InputError(
            f"{source.name}, line {line}: not valid JSON ({getattr(error, 'msg', error)}). "
            "Correct that line: JSON allows no comments and no comma after the last item. "
            "If each line is a plain text, pass --separator none."
        ) from error


def _choose_split(document: Any, name: str, options: ReadOptions) -> str | None:
    """Training takes the training split. What a model is run on is for the user to say."""
    keys = document if isinstance(document, dict) else {}
    parts = {key.casefold(): key for key in keys if isinstance(keys[key], list | dict)}
    if len(SPLIT_NAMES.intersection(parts)) < 2 and options.split not in parts.values():
        return None
    wanted = options.split or ("train" if options.trained_on is NO_MODEL else "")
    spellings = [wanted.casefold(), *next((same for same in names.SPLITS if wanted in same), ())]
    if not (found := [parts[spelling] for spelling in spellings if spelling in parts]):
        raise InputError(f"{name} has the splits {', '.join(parts)}. Choose one with --split.")
    return found[0]


def _records_of(document: Any, name: str, options: ReadOptions) -> list[Any]:
    """Those of a list, of a chatbot's intents, or of a table in any of pandas's forms."""
    if not isinstance(document, dict):
        records = document if isinstance(document, list) else [document]
        match records[:1]:
            case [{"tag": _, "patterns": list()} | {"intent": _, "responses": _}]:
                return list(intent_examples(records))
            case [[str(), {"cats": _}]] if all(len(pair) == 2 for pair in records):  # from spaCy
                return [{"text": text, **annotations} for text, annotations in records]
        return records
    match document:
        case {"columns": list(columns), "data": [list(), *_] as rows}:
            records = [dict(zip(map(str, columns), row, strict=False)) for row in rows]
            return _with_keys(document.get("index") or range(len(rows)), records)
        case {"rasa_nlu_data": {"common_examples": records}}:
            return records
    return _records_in_object(document, name, options)


def _records_in_object(document: Record, name: str, options: ReadOptions) -> list[Any]:
    """It may hold columns, one list of records, records by key, or the texts of each class."""
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    wrapped = [key for key in lists if isinstance(lists[key][0], dict | list)]
    values = list(document.values())
    is_record = any(names.is_known(key) or plain(key) in options.expected_names for key in document)
    are_columns = len(lists) == len(values) > 1 and len(set(map(len, values))) == 1
    if are_columns and len(wrapped) < len(lists):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if len(wrapped) > 1:
        raise InputError(
            f"{name} holds several lists of records ({', '.join(wrapped)}). "
            "Choose one with --split."
        )
    if wrapped:
        return _records_of(document[wrapped[0]], name, options)
    if values and all(isinstance(value, dict) for value in values):
        inner = list(values[0])
        if all(map(str.isdigit, inner)) or (is_record and not any(map(names.is_known, inner))):
            records = [{key: cells.get(at) for key, cells in document.items()} for at in inner]
            return _with_keys(inner, records)
        return _with_keys(document, values)
    if not is_record and len(lists) == len(values):
        return [{"text": text, "label": label} for label in lists for text in lists[label]]
    if not is_record and all(isinstance(value, str) for value in values):
        return _with_keys(document, [{"text": text} for text in values])
    return [document]


def _with_keys(keys: Collection[Any], records: list[Record]) -> list[Record]:
    """Each record with its key as a last column, unless the keys only count the rows."""
    if list(map(str, keys)) == list(map(str, range(len(records)))):
        return records
    column = "row_index" if any("index" in record for record in records) else "index"
    return [record | {column: key} for key, record in zip(keys, records, strict=False)]
