"""Weights as 8-bit codes with a step for each row.

Rounding is part of the model and never of saving it, so a folder holds exactly what was trained.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

LARGEST_CODE = 127
# A code times a 16-bit step is exact in 32 bits, so rounded rows give their codes and steps back.
STEP = np.finfo(np.float16)


@dataclass(frozen=True)
class Quantized:
    """Reads as an array of its values, so that a large matrix can stay in 8 bits."""

    codes: np.ndarray  # int8 [..., columns]
    steps: np.ndarray  # float16 [..., 1]

    @classmethod
    def of(cls, values: np.ndarray, least_steps: np.ndarray | float = 0.0) -> Quantized:
        """As finely as 8 bits and `least_steps` allow."""
        finest = np.abs(values).max(axis=-1, keepdims=True) / LARGEST_CODE
        steps = np.maximum(finest, least_steps).clip(STEP.tiny, STEP.max).astype(np.float16)
        return cls(np.rint(values / steps).astype(np.int8), steps)

    @classmethod
    def exactly(cls, values: np.ndarray) -> Quantized | None:
        """The codes of values that are rounded already."""
        quantized = cls.of(values)
        return quantized if np.array_equal(quantized.values(), values) else None

    def values(self) -> np.ndarray:
        return self[:]

    def __getitem__(self, rows: Any) -> np.ndarray:
        values = self.codes[rows].astype(np.float32, order="C")
        values *= self.steps[rows].astype(np.float32)
        return values

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self.values()

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape


def rounded(values: np.ndarray) -> np.ndarray:
    return Quantized.of(values).values()
