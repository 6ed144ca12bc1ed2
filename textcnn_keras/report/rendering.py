"""Fills in the report's templates. Whatever comes from the user is escaped."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from markupsafe import Markup

LONGEST_LABEL = 80


def render(page: dict[str, Any]) -> str:
    """`page["aliases"]` gives the labels that must go by another name."""
    html = _templates().get_template("report.html").render(page)
    html = re.sub(r"\n\s+", "\n", html)  # the templates' indentation
    # A text read from JSON can hold half a surrogate pair, which no file can.
    return html.encode(errors="replace").decode()


@cache  # compiling the templates takes longer than filling them in
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("textcnn_keras.report"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    templates.filters |= {"percent": "{:.1%}".format, "count": "{:,}".format, "short": _short}
    templates.filters |= {"name": _name, "label": _label}
    sheets = ["theme.css", "report/templates/report.css"]
    style = "".join(files("textcnn_keras").joinpath(sheet).read_text("utf-8") for sheet in sheets)
    templates.globals["style"] = Markup(style)
    return templates


def _short(value: Any, most: int = 60) -> str:
    text = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return text if len(text) <= most else text[: most - 1] + "…"


@pass_context
def _name(page: Any, label: Any, most: int = LONGEST_LABEL) -> str:
    return _short(page["aliases"].get(label, label), most)


@pass_context
def _label(page: Any, label: Any, most: int = LONGEST_LABEL) -> Markup:
    """It keeps its own writing direction, and a long one may break after an underscore."""
    name = _name(page, label, most)
    parts = re.split("(?<=[_/])", name) if len(name) > 20 else [name]
    return Markup("<bdi>{}</bdi>").format(Markup("<wbr>").join(parts))
