"""A file of labels, one on each line, each with an optional description."""

import csv
import json
import re
from collections.abc import Iterable
from typing import Any

from textcnn_keras.data.labels import label_key
from textcnn_keras.errors import InputError
from textcnn_keras.readers.names import is_label_name
from textcnn_keras.readers.source import Source

# In order of trust: a later one is likelier to be part of a label or of a description.
SEPARATORS = ["\t", ": |：|:$", " [-–—=|] ", "[:=]"]


def read_descriptions(path: str, known: Iterable[Any]) -> dict[str, str]:
    """`known` labels are found whole, in any letter case, whatever marks they hold."""
    text = "".join(Source(path).text())
    if text.lstrip().startswith("{"):
        try:
            return json.loads(text)
        except ValueError as error:
            raise InputError(f"Cannot read the descriptions in {path}: {error}") from None
    lines = [line.strip() for line in text.splitlines() if line.strip(" \t,;")]
    spellings = {label_key(name): str(name) for name in known}
    whole = "|".join(map(re.escape, sorted(spellings.values(), key=len, reverse=True))) or "(?!)"
    is_csv = path.lower().endswith(".csv") or all(re.match(r"[^\s:：]+[,;]", x) for x in lines)

    described: dict[str, str] = {}
    for line in lines:
        if found := re.fullmatch(rf"({whole})(?:\s*(?:[\t:：,;=|]| [-–—] )(.*))?", line, re.I):
            label, *rest = found.groups("")
        elif is_csv and (first := re.match(r'(?:"[^"]*"|[^:：,;]*)([,;])', line)):
            label, *rest = next(csv.reader([line], delimiter=first[1]))
        else:
            separator = next((mark for mark in SEPARATORS if re.search(mark, line)), "\t")
            label, *rest = re.split(separator, line, maxsplit=1)
        label = label.strip(' "')
        description = ", ".join(filter(None, (part.strip(' \t"') for part in rest)))
        is_header = is_label_name(label) or description.lower() in ("description", "descriptions")
        if not (line is lines[0] and is_header and not found):
            described[spellings.setdefault(label_key(label), label)] = description
    if not described:
        raise InputError(f"{path} has no labels. Put one on each line.")
    return described
