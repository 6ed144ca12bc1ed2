"""Signs that a model is worse than its headline score."""

import numpy as np

from textcnn_keras.inference.predictor import Predictor
from textcnn_keras.metrics import Scores, as_matrix

LOW_RECALL, TELLING_ROWS, NAMED_CLASSES = 0.1, 10, 10


def shortcomings(model: Predictor, scores: Scores) -> list[str]:
    found = list(model.trained.provenance.get("warnings", ()))
    hits, (measure, score) = scores.hits, scores.headline
    if scores.coverage and scores.abstains:  # a rejection says nothing against a class
        right = scores.coverage.top_right
        hits, score = right @ as_matrix(scores.truth), max(score, right.mean())
    # A class of a few rows counts only if this model would seldom miss them all by chance.
    miss_rate = 1 - hits.sum() / max(scores.actual.sum(), 1)
    telling = (scores.actual >= TELLING_ROWS) | (miss_rate**scores.actual < 0.05)
    missed = np.flatnonzero((telling & (hits <= LOW_RECALL * scores.actual))[: len(model.classes_)])
    if len(missed):
        largest = missed[np.argsort(-scores.actual[missed], kind="stable")][:NAMED_CLASSES]
        names = [f"{scores.classes[c]} ({hits[c]} of {scores.actual[c]:,})" for c in largest]
        more = f" and {len(missed) - len(names):,} more" if len(missed) > len(names) else ""
        weighted = model.trained.settings.class_weight == "balanced"
        found.append(
            f"The model never or almost never finds {', '.join(names)}{more}. Add rows of these"
            + ("." if weighted else ", or train with --class-weight balanced.")
        )
    # The micro F1 of a constant prediction, which is its accuracy too if each row has one label.
    constant = 2 * scores.actual.max() / (len(scores.right_rows) + scores.actual.sum())
    if score <= constant + 1e-9 and np.count_nonzero(scores.actual) > 1:
        found.append(
            "The model is no better than always predicting the commonest label, whose "
            f"{measure} is {constant:.1%}."
        )
    return found
