"""Notes and progress bars, on standard error so that results can be piped."""

import sys
import warnings
from dataclasses import dataclass
from typing import TextIO

from tqdm import tqdm

# Optuna and the Hugging Face client import tqdm.auto, which asks for widgets that we never show.
warnings.filterwarnings("ignore", "IProgress not found", module="tqdm")


@dataclass(frozen=True)
class Progress:
    shown: bool

    def note(self, message: str) -> None:
        if self.shown:
            tqdm.write(message, file=_stream())

    def bar(self, description: str, total: int) -> tqdm:
        watched = _in_notebook() or sys.stderr.isatty()
        return tqdm(
            desc=description,
            total=total,
            file=_stream(),
            disable=not self.shown,
            mininterval=0.1 if watched else 2,  # a log keeps every redraw
            bar_format="{desc} {percentage:3.0f}% {bar:20} {elapsed}<{remaining}{postfix}",
        )


def _stream() -> TextIO:
    """Jupyter paints standard error red, as if something had gone wrong."""
    return sys.stdout if _in_notebook() else sys.stderr


def _in_notebook() -> bool:
    return type(sys.stderr).__module__.startswith("ipykernel")
