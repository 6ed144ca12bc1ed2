"""The page for trying the model, and the answers of `/explain` that it shows."""

from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from textcnn_keras.confidence import confidence
from textcnn_keras.errors import InputError
from textcnn_keras.inference.predictor import Predictor
from textcnn_keras.server import protocol

MAX_CHARACTERS = 20_000
CANDIDATES, LEAST_REJECTED = 5, 2
POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; connect-src 'self'"
)


def html(name: str) -> bytes:
    """The page in one piece, so that a browser never pairs it with an older script."""

    def read(path: str) -> str:
        return files("textcnn_keras").joinpath(path).read_text("utf-8")

    style, script = read("theme.css") + read("server/page.css"), read("server/page.js")
    page = Template(read("server/page.html"))
    return page.substitute(name=escape(name), style=style, script=script).encode(errors="replace")


def explain(model: Predictor, request: dict[str, Any]) -> dict[str, Any]:
    """A text's likeliest labels, and the explanation of the first or of the request's `label`."""
    protocol.check_fields(request, ["text", "label"])
    text, label = request.get("text"), request.get("label")
    if not (isinstance(text, str) and isinstance(label, str | None)):
        raise InputError('Send {"text": "the text to explain"}, and perhaps a "label" as a string.')
    if len(text) > MAX_CHARACTERS:
        raise protocol.TooLarge(f"Send at most {MAX_CHARACTERS:,} characters.")
    trained, batch = model.trained, model.predict_proba([text])
    candidates = _candidates(model, batch)
    answer: dict[str, Any] = {
        "model": {
            "id": trained.id,
            "classes": len(model.classes_),
            "multi_label": model.multi_label,
        },
        "labels": [
            {key: c[key] for key in ("label", "probability")} for c in candidates if c["applies"]
        ],
        "candidates": candidates,
    }
    if trained.min_confidence:
        answer |= {"confidence": confidence(batch)[0], "min_confidence": trained.min_confidence}
    if not trained.settings.lookup_applies:  # a model with no explanations still has its labels
        return answer | {"explained": None, "highlights": [(text, 0.0)]}
    found = model.explain(text, candidates[0]["label"] if label is None else label)
    return answer | {"explained": str(found.label), "highlights": found.highlights()}


def _candidates(model: Predictor, batch: np.ndarray) -> list[dict[str, Any]]:
    """The labels that the one text of `batch` gets, and then the likeliest that it does not."""
    [probabilities] = batch
    if model.multi_label:
        applies = model.indicators(batch)[0] > 0
    else:
        applies = np.arange(len(probabilities)) == probabilities.argmax()
        applies &= ~model.abstained(batch)
    codes = np.lexsort([-probabilities, ~applies])[
        : max(CANDIDATES, applies.sum() + LEAST_REJECTED)
    ]
    return [
        {"label": str(model.classes_[c]), "probability": probabilities[c], "applies": applies[c]}
        | ({"threshold": model.thresholds[c]} if model.multi_label else {})
        for c in codes
    ]
