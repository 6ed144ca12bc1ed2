"""What labelling tools export, as records with a plain label. None is "not labelled yet"."""

import re
from collections.abc import Callable, Iterator
from itertools import product
from statistics import mode
from typing import Any, NamedTuple

from textcnn_keras.errors import InputError
from textcnn_keras.readers.labels import listed, one_or_many

type Record = dict[str, Any]
STUDIO_KEYS = {"annotator", "annotation_id", "lead_time", "agreement", "history"}
ANSWERS = ("accept", "reject", "ignore")
RASA_ENTITY = re.compile(r"\[([^][]+)\](\([^)]*\)|\{[^}]*\}|\[\{.*?\}\])")


class Tool(NamedTuple):
    name: str
    keys: dict[str, Any]  # those that give the tool away, with the types of their values
    adapt: Callable[[Record], Record]

    def read(self, record: Record) -> Record:
        try:
            return self.adapt(record)
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError(f"{self.name} writes no such record: {record!r:.200}") from error


def _label_studio(task: Record) -> Record:
    """Ground truth counts first, then the commonest answer, then the latest."""
    annotations = task.get("annotations") or task.get("completions") or []
    done = [a for a in annotations if not (a.get("was_cancelled") or a.get("skipped"))]
    answers: dict[str, list[tuple[Any, ...]]] = {}
    for annotation in reversed([a for a in done if a.get("ground_truth")] or done):
        for result in annotation.get("result") or []:
            if chosen := _choices(result.get("value") or {}):
                answers.setdefault(result.get("from_name", "choices"), []).append(chosen)
    labels = {f"label.{name}": one_or_many(mode(given)) for name, given in answers.items()}
    return {"id": task.get("id"), "data": task["data"], **labels}


def _choices(value: Record) -> tuple[Any, ...]:
    paths = map("/".join, value.get("taxonomy", []))
    return tuple(sorted([*value.get("choices", []), *paths, *filter(None, [value.get("rating")])]))


def _label_studio_minimal(row: Record) -> Record:
    """Several choices come as {"choices": [...]}, which the CSV export writes as text."""
    kept = {key: cell for key, cell in row.items() if key not in STUDIO_KEYS}
    for key, cell in kept.items():
        if isinstance(cell, dict) and "choices" in cell:
            kept[key] = cell["choices"]
        elif isinstance(cell, str) and cell.startswith('{"choices": ['):
            kept[key] = listed(cell.removeprefix('{"choices": ').removesuffix("}"))
    return kept


def _prodigy(task: Record) -> Record:
    label = task.get("accept", task.get("label")) if task.get("answer") == "accept" else None
    if isinstance(label, list) and task.get("config", {}).get("choice_style") != "multiple":
        label = one_or_many(label) or None
    return task | {"label": label} | ({"accept": label} if "accept" in task else {})


def _doccano(row: Record) -> Record:
    """Its CSV joins several labels with #."""
    label = row.get("label")
    if isinstance(label, str) and all(label.split("#")):
        label = label.split("#")
    return row | {"label": (one_or_many(label) or None) if isinstance(label, list) else label}


def _spacy(record: Record) -> Record:
    cats = record.get("cats") or {}
    if not all(score in (0, 1) for score in cats.values()):
        return record | {"label": cats}
    return record | {"label": one_or_many([name for name in cats if cats[name]]) if cats else None}


PRODIGY = Tool("Prodigy", {"answer": str, "_task_hash": int}, _prodigy)
DOCCANO = Tool("doccano", dict.fromkeys(["id", "text", "label", "Comments"], object), _doccano)
TOOLS = [
    Tool("Label Studio", {"annotations": list, "data": dict}, _label_studio),
    Tool("Label Studio", {"completions": list, "data": dict}, _label_studio),
    Tool("Label Studio", {"annotation_id": object, "lead_time": object}, _label_studio_minimal),
    PRODIGY,
    DOCCANO,
    Tool("spaCy", {"cats": dict}, _spacy),
]


def tool_behind(head: list[Record]) -> Tool | None:
    for tool, record in product(TOOLS, head):
        if all(key in record and isinstance(record[key], kind) for key, kind in tool.keys.items()):
            return tool
    # Without its own keys, a tool shows in its values.
    if head and all(r.get("answer") in ANSWERS and {"label", "accept"} & {*r} for r in head):
        return PRODIGY
    labels = [record.get("label") for record in head if "id" in record]
    never_several = all(isinstance(label, list) and len(label) < 2 for label in labels)
    return DOCCANO if [] in labels and never_several else None


def intent_examples(intents: list[Any]) -> Iterator[Record]:
    """From Rasa's `nlu` list, or the `intents` of a chatbot. Other entries have no examples."""
    for intent in (intent for intent in intents if isinstance(intent, dict)):
        label = intent.get("intent", intent.get("tag"))
        examples = intent.get("examples", intent.get("patterns", intent.get("text"))) or []
        if isinstance(examples, str):
            examples = re.findall(r"(?m)^\s*- (.*)", examples) or [examples]
        for example in examples if label is not None else []:
            text = str(example.get("text", "") if isinstance(example, dict) else example)
            yield {"text": RASA_ENTITY.sub(r"\1", text).strip(), "intent": label}
