"""TensorFlow Serving's JSON, with the inputs and outputs of our SavedModel.

https://www.tensorflow.org/tfx/serving/api_rest
"""

import math
from base64 import b64decode
from collections.abc import Callable
from typing import Any

import orjson

from textcnn_keras.confidence import confidence
from textcnn_keras.errors import InputError
from textcnn_keras.inference.predictor import Predictor

VERSION = "1"  # as in savedmodel/1
DEFAULT_SIGNATURE = "serving_default"
EXAMPLE = 'Send {"instances": ["a text", "another"]}.'
FIELDS = ["instances", "inputs", "signature_name", "threshold", "top_k", "class_names"]
MAX_RANKED = 200_000  # labels in one answer to `top_k`, each of which is an object


class TooLarge(InputError):
    """A request that is past one of the server's limits."""


def read_object(body: bytes) -> dict[str, Any]:
    try:
        request = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise InputError(f"The body is not JSON in UTF-8: {error}. {EXAMPLE}") from None
    if not isinstance(request, dict):
        raise InputError(f"The body must be a JSON object. {EXAMPLE}")
    return request


def check_fields(request: dict[str, Any], known: list[str]) -> None:
    for name in request:
        if name not in known:
            raise InputError(f"There is no field {name!r:.60}. The fields are: {', '.join(known)}.")


def predict(
    model: Predictor, request: dict[str, Any], max_batch: int, count: Callable[[list], None]
) -> dict[str, Any]:
    """A request with `instances` gets rows, and one with `inputs` gets columns.

    `count` is told the labels that were given.
    """
    check_fields(request, FIELDS)
    by_row = "instances" in request
    if by_row == ("inputs" in request):
        raise InputError(f"The body must hold either 'instances' or 'inputs'. {EXAMPLE}")
    signature = request.get("signature_name", "")
    if signature in ("classes", "class_names"):  # a lone output goes without its name
        return {"predictions" if by_row else "outputs": model.classes_.astype(str).tolist()}
    if signature not in ("", DEFAULT_SIGNATURE):
        raise InputError(f"signature_name must be '{DEFAULT_SIGNATURE}' or 'class_names'.")

    values = request["instances"] if by_row else _unnamed(request["inputs"])
    if not isinstance(values, list):
        raise InputError(f"The input 'text' must be a list of texts. {EXAMPLE}")
    if len(values) > max_batch:
        raise TooLarge(
            f"The request holds {len(values):,} texts, and the limit is {max_batch:,}. "
            "Send fewer at a time."
        )
    texts = [v if isinstance(v, str) else _text(_unnamed(v), i) for i, v in enumerate(values)]
    named = _option(request, "class_names", (bool,), "true or false", False, True)
    outputs = _outputs(model, texts, request)
    count(_given_labels(model, outputs))
    names = {"classes": model.classes_.astype(str).tolist()} if named else {}
    if not by_row:
        return {"outputs": outputs} | names
    rows = zip(*outputs.values(), strict=True)
    return {"predictions": [dict(zip(outputs, row, strict=True)) for row in rows]} | names


def status(model: Predictor) -> dict[str, Any]:
    sound = {"error_code": "OK", "error_message": ""}
    trained = {name: model.trained.provenance.get(name) for name in ("created", "version")}
    return {
        "model_version_status": [{"version": VERSION, "state": "AVAILABLE", "status": sound}],
        "model": {"id": model.trained.id} | trained,
    }


def metadata(model: Predictor, name: str) -> dict[str, Any]:
    classes = len(model.classes_)
    outputs = _tensor("probabilities", "FLOAT", -1, classes) | _tensor("label", "STRING", -1)
    if model.multi_label:
        outputs |= _tensor("applies", "BOOL", -1, classes)
    if model.trained.min_confidence:
        outputs |= _tensor("confidence", "FLOAT", -1) | _tensor("abstained", "BOOL", -1)
    text, names = _tensor("text", "STRING", -1), _tensor("classes", "STRING", classes)
    signatures = {
        DEFAULT_SIGNATURE: _signature(text, outputs),
        "class_names": _signature(text, names),
        "classes": _signature({}, names),
    }
    return {
        "model_spec": {"name": name, "signature_name": "", "version": VERSION},
        "metadata": {"signature_def": {"signature_def": signatures}},
    }


def _outputs(model: Predictor, texts: list[str], request: dict[str, Any]) -> dict[str, Any]:
    threshold = _option(request, "threshold", (int, float), "a probability from 0 to 1", 0, 1)
    top_k = _option(request, "top_k", (int,), "a whole number, 1 or more", 1, math.inf)
    if top_k and len(texts) * min(top_k, len(model.classes_)) > MAX_RANKED:
        raise TooLarge(f"Texts times top_k must be at most {MAX_RANKED:,}. Send fewer at a time.")
    probabilities = model.predict_proba(texts)
    labels = model.classes_[probabilities.argmax(1)].astype(str).tolist()
    outputs = {"probabilities": probabilities, "label": labels}
    if model.multi_label:
        outputs["applies"] = model.indicators(probabilities, threshold) > 0
    elif threshold is not None or model.trained.min_confidence:
        outputs["abstained"] = abstained = model.abstained(probabilities, threshold).tolist()
        outputs["label"] = [
            None if no else name for name, no in zip(labels, abstained, strict=True)
        ]
    if model.trained.min_confidence:
        outputs["confidence"] = confidence(probabilities)
    if top_k:
        outputs["top"] = [
            [{"label": str(name), "probability": probability} for name, probability in ranked]
            for ranked in model.ranked(probabilities, top_k)
        ]
    return outputs


def _given_labels(model: Predictor, outputs: dict[str, Any]) -> list[str | None]:
    """Each label that a text got, and None for each text that got none."""
    if not model.multi_label:
        return outputs["label"]
    names = model.classes_[outputs["applies"].nonzero()[1]].astype(str).tolist()
    return names + [None] * int((~outputs["applies"].any(axis=1)).sum())


def _option(
    request: dict[str, Any], name: str, types: tuple, allowed: str, least: float, most: float
) -> Any:
    value = request.get(name)
    if value is not None and not (type(value) in types and least <= value <= most):
        raise InputError(f"{name} must be {allowed}, but got {value!r:.60}.")
    return value


def _unnamed(value: Any) -> Any:
    """The one input may come with its name or without."""
    return value["text"] if isinstance(value, dict) and value.keys() == {"text"} else value


def _text(value: Any, index: int) -> str:
    if isinstance(value, str):
        return value
    if not (isinstance(value, dict) and value.keys() == {"b64"}):
        raise InputError(
            f'Instance {index} is not a text. Give a string, {{"text": ...}} or {{"b64": ...}}.'
        )
    try:
        return b64decode(value["b64"], validate=True).decode(errors="replace")
    except TypeError, ValueError:
        raise InputError(f"The 'b64' of instance {index} is not a Base64 string.") from None


def _signature(inputs: dict[str, Any], outputs: dict[str, Any]) -> dict[str, Any]:
    return {"inputs": inputs, "outputs": outputs, "method_name": "tensorflow/serving/predict"}


def _tensor(name: str, dtype: str, *sizes: int) -> dict[str, Any]:
    shape = {"dim": [{"size": str(size), "name": ""} for size in sizes], "unknown_rank": False}
    return {name: {"dtype": f"DT_{dtype}", "tensor_shape": shape, "name": f"{name}:0"}}
