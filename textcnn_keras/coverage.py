"""What a threshold would trade: how many texts get an answer, against how many are right."""

from dataclasses import dataclass

import numpy as np

CURVE = [0.95, 0.9, 0.8, 0.7, 0.6, 0.5]  # the shares of the rows to answer


@dataclass(frozen=True)
class Coverage:
    """`scores` are confidences for a model that abstains, and top probabilities for any other."""

    scores: np.ndarray
    top_right: np.ndarray  # whether each row's likeliest class is its label
    in_scope: np.ndarray  # whether it has one of the model's classes
    threshold: float  # the model's own, or 0

    def at(self, threshold: float) -> dict[str, float | None]:
        answered = self.scores >= threshold if threshold else np.ones_like(self.in_scope)
        return {
            "threshold": threshold,
            "coverage": _share(answered),
            "precision": _share(self.top_right[answered]),
            "in_scope_accuracy": _share((answered & self.top_right)[self.in_scope]),
            "out_of_scope_recall": _share(~answered[~self.in_scope]),
        }

    def curve(self) -> list[dict[str, float | None]]:
        """From answering every row to answering the surer half, with the model's own threshold."""
        cuts = np.quantile(self.scores, 1 - np.array(CURVE), method="lower").tolist()
        return [self.at(threshold) for threshold in sorted({0.0, self.threshold, *cuts})]


def _share(marks: np.ndarray) -> float | None:
    return float(marks.mean()) if len(marks) else None
