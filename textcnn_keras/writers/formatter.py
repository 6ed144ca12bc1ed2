"""A model's predictions for a chunk of texts, as lines of text, lines of JSON or table columns."""

import json
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

DIGITS = 4
STEPS = 10**DIGITS
to_json = partial(json.dumps, ensure_ascii=False, default=str)


class Formatter:
    """Turns probabilities into output. Several labels come as a list, the likeliest first."""

    def __init__(self, model: Any, top_k: int | None = None, threshold: float | None = None):
        self.model, self.threshold = model, threshold
        self.top_k = min(top_k, len(model.classes_)) if top_k else 0
        self.classes = model.classes_.tolist()
        self._repeated = 0 if model.multi_label else 2  # a single label is also the top place
        self._starts = cache(lambda start: np.array([*map(start, [*self.classes, None])], object))

    def names(self) -> list[str]:
        """The names of the columns that `columns` gives."""
        ranks = range(1, self.top_k + 1)
        ranked = [name for rank in ranks for name in (f"label_{rank}", f"probability_{rank}")]
        return ["label", "probability", *ranked[self._repeated :]]

    def columns(self, probabilities: np.ndarray) -> list[list[Any]]:
        return [*self._decided(probabilities), *self._ranked(probabilities)[self._repeated :]]

    def text_lines(self, probabilities: np.ndarray) -> str:
        """Labels and probabilities, parted by tabs."""
        if not self.top_k and not self.model.multi_label:
            return self._single_lines(probabilities, _text_start, f"{{:.{DIGITS}f}}\n")
        rows = zip(*self.columns(probabilities), strict=True)
        return "".join("\t".join(map(_as_field, row)) + "\n" for row in rows)

    def json_lines(self, probabilities: np.ndarray) -> str:
        if not self.top_k and not self.model.multi_label:
            return self._single_lines(probabilities, _json_start, "{}}}\n")
        lines = []
        columns = *self._decided(probabilities), *self._ranked(probabilities)
        for label, probability, *ranked in zip(*columns, strict=True):
            pairs = zip(ranked[::2], ranked[1::2], strict=True)
            top = {"top": [{"label": name, "probability": p} for name, p in pairs]}
            prediction = {"label": label, "probability": probability} | (top if ranked else {})
            lines.append(to_json(prediction) + "\n")
        return "".join(lines)

    def _single_lines(self, probabilities: np.ndarray, start: Callable, ending: str) -> str:
        """The usual case, where each line is two ready-made halves and nothing is formatted."""
        abstained = self.model.abstained(probabilities, self.threshold)
        starts = self._starts(start)[np.where(abstained, -1, probabilities.argmax(axis=1))]
        endings = _endings(ending)[np.rint(_highest(probabilities) * STEPS).astype(np.intp)]
        return "".join(np.column_stack([starts, endings]).ravel().tolist())

    def _decided(self, probabilities: np.ndarray) -> list[list[Any]]:
        labels = self.model.decide(probabilities, self.threshold)
        if not self.model.multi_label:
            return [labels.tolist(), _rounded(_highest(probabilities))]
        place = {name: code for code, name in enumerate(self.classes)}
        names, scores = [], []
        for chosen, row in zip(labels, probabilities, strict=True):
            codes = sorted((place[name] for name in chosen), key=row.item, reverse=True)
            names.append([self.classes[code] for code in codes])
            scores.append([round(row.item(code), DIGITS) for code in codes])
        return [names, scores]

    def _ranked(self, probabilities: np.ndarray) -> list[list[Any]]:
        """A column of labels and one of probabilities for each of the top places."""
        if not self.top_k:
            return []
        order = np.argsort(-probabilities, axis=1, kind="stable")[:, : self.top_k]
        labels = self.model.classes_[order].T.tolist()
        scores = _rounded(np.take_along_axis(probabilities, order, axis=1).T)
        return [column for pair in zip(labels, scores, strict=True) for column in pair]


def _highest(probabilities: np.ndarray) -> np.ndarray:
    # On short rows this is several times as fast as max(axis=1).
    return probabilities[np.arange(len(probabilities)), probabilities.argmax(axis=1)].astype(float)


def _rounded(probabilities: np.ndarray) -> list[Any]:
    return probabilities.astype(float).round(DIGITS).tolist()


@cache
def _endings(form: str) -> np.ndarray:
    return np.array([form.format(step / STEPS) for step in range(STEPS + 1)], object)


def _json_start(label: Any) -> str:
    return f'{{"label": {to_json(label)}, "probability": '


def _text_start(label: Any) -> str:
    return _as_field(None if label is None else str(label)) + "\t"


def _as_field(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_as_field, value))
    if isinstance(value, float):
        return f"{value:.{DIGITS}f}"
    return "" if value is None else " ".join(str(value).split())
