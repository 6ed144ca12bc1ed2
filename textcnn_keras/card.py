"""What a model is and where it came from: as data, as text and as a model card."""

from collections.abc import Iterator
from pathlib import Path
from textwrap import indent
from typing import Any

from textcnn_keras.escapes import printable
from textcnn_keras.store import read_model, shareable_settings
from textcnn_keras.trained import Trained

CARD = Path("MODEL_CARD.md")
CARD_CLASSES = 30
# A folder of format 1 has recorded none of these.
RECORDED = ["version", "created", "data", "encoder", "teacher", "parent", "scores", "warnings"]


def info(folder: str | Path) -> dict[str, Any]:
    """Describe what a saved model was trained on and with, and how it scored.

    Args:
        folder: a model folder.

    Returns:
        The fields that `textcnn info --json` prints. What the model did not record is None.

    >>> info(folder)["data"]["labels"]
    {'food': 100, 'sport': 100, 'tech': 100}
    """
    return described(read_model(folder))


def described(model: Trained) -> dict[str, Any]:
    return {
        "id": model.id,
        **dict.fromkeys(RECORDED) | model.provenance,
        "classes": model.classes.tolist(),
        "multi_label": model.multi_label,
        "min_confidence": model.min_confidence or None,
        "tokens": len(model.tokenizer),
        "settings": shareable_settings(model.settings),
    }


def as_text(facts: dict[str, Any], most_classes: int | None = None) -> str:
    return "\n".join(f"{title:12}{printable(line)}" for title, line in _lines(facts, most_classes))


def model_card(model: Trained) -> str:
    """The facts are a code block, so that no label can be read as markup."""
    return (
        f"# Text{model.settings.architecture.upper()} classifier\n\n"
        f"{indent(as_text(described(model), CARD_CLASSES), '    ')}\n\n"
        "To use it:\n\n"
        '    textcnn_keras.load("THIS_FOLDER").predict(["a text"])\n\n'
        "The scores hold for texts like the training rows. `report.html` has them for each class.\n"
    )


def _lines(facts: dict[str, Any], most_classes: int | None) -> Iterator[tuple[str, str]]:
    data, classes = facts["data"], facts["classes"]
    yield "Model", facts["id"]
    trained = f"{facts['created']}, by textcnn_keras {facts['version']}"
    yield "Trained", trained if facts["version"] else "by a release that kept no record"
    if parent := facts["parent"]:
        yield "Parent", _pairs(parent)
    if data:
        yield "Data", _pairs({name: value for name, value in data.items() if name != "labels"})
    names = [f"{k} ({n:,})" for k, n in data["labels"].items()] if data else list(map(str, classes))
    more = len(names) - len(shown := names[:most_classes])
    yield "Labels", ", ".join(shown) + (f" and {more:,} more" if more else "")
    if facts["multi_label"]:
        yield "Gives", "any number of labels for a text"
    if facts["min_confidence"]:
        yield "Abstains", f"under a confidence of {facts['min_confidence']:g}"
    for role in ("encoder", "teacher"):
        if facts[role]:
            yield role.title(), _pairs(facts[role])
    for part, scores in (facts["scores"] or {}).items():
        yield f"{part.title()} score", _pairs(scores)
    for warning in facts["warnings"] or ():
        yield "Warning", warning
    yield "Settings", _pairs({k: v for k, v in facts["settings"].items() if v is not None})


def _pairs(values: dict[str, Any]) -> str:
    def spelled(value: Any) -> str:
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(spelled, value))}]"
        if isinstance(value, float):
            return f"{value:.4g}"
        return "unknown" if value is None else str(value)

    return ", ".join(f"{name} {spelled(value)}" for name, value in values.items())
