"""Notes and progress bars, on standard error so that results can be piped."""

import sys
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm


@dataclass(frozen=True)
class Progress:
    shown: bool

    def note(self, message: str) -> None:
        if self.shown:
            tqdm.write(message, file=sys.stderr)

    def bar(self, description: str, total: int, **options: Any) -> tqdm:
        return tqdm(
            desc=description,
            total=total,
            disable=not self.shown,
            mininterval=0.1 if sys.stderr.isatty() else 2,  # a log keeps every redraw
            bar_format="{desc} {percentage:3.0f}% {bar:20} {elapsed}<{remaining}{postfix}",
            **options,
        )
