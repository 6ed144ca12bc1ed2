"""95% intervals for accuracy and micro F1, which are both a ratio of two sums over the rows."""

from typing import NamedTuple

import numpy as np

Z = 1.96


class Ratio(NamedTuple):
    numerators: np.ndarray  # one for each row
    denominators: np.ndarray

    @property
    def value(self) -> float:
        return float(self.numerators.sum() / max(self.denominators.sum(), 1))

    def influences(self) -> np.ndarray:
        """Their squares add up to the ratio's variance, by the delta method."""
        return (self.numerators - self.value * self.denominators) / max(self.denominators.sum(), 1)

    def interval(self) -> tuple[float, float]:
        """Wilson's, for as many rows as would give an accuracy this variance."""
        value, variance = self.value, np.square(self.influences()).sum()
        rows = value * (1 - value) / variance if variance else len(self.numerators)
        prior = Z**2 / rows
        centre, half = value + prior / 2, np.sqrt(prior * value * (1 - value) + prior**2 / 4)
        low, high = (np.array([centre - half, centre + half]) / (1 + prior)).clip(0, 1)
        return float(low), float(high)


def paired_interval(old: Ratio, new: Ratio) -> tuple[float, float]:
    """For new minus old on the same rows. As in Agresti and Min's, one more row disagrees."""
    variance = np.square(new.influences() - old.influences()).sum() + len(old.numerators) ** -2.0
    change, half = new.value - old.value, Z * float(np.sqrt(variance))
    return max(change - half, -1.0), min(change + half, 1.0)
