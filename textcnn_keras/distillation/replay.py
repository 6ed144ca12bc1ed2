"""Learning without forgetting (Li and Hoiem, 2016): a saved model teaches its own successor."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from textcnn_keras.data.examples import Examples
from textcnn_keras.data.labels import absent_from, codes_in
from textcnn_keras.data.splits import count_seen, seen_in, text_keys
from textcnn_keras.loading import predictor_for
from textcnn_keras.trained import Trained

ENOUGH_OLD_ROWS = 0.8  # the share of the parent's rows that keeps its knowledge without help
ASSUMED_ROWS = 10_000  # of a parent that cannot tell
MAX_NEGATIVES = 8000


def missing_rows(parent: Trained, examples: Examples) -> int:
    """About how many of the rows that `parent` learnt are gone. 0 if it can do without them."""
    labels = examples.labels
    lacks_class = bool(absent_from(labels.classes[labels.counts() > 0], parent.classes))
    if parent.seen_texts is None:
        return ASSUMED_ROWS * lacks_class
    learnt = count_seen(parent.seen_texts)
    kept = int(seen_in(parent.seen_texts, np.unique(text_keys(examples.texts))).sum())
    return max(learnt - kept, learnt // 5) if lacks_class or kept < ENOUGH_OLD_ROWS * learnt else 0


def adds_classes_to_its_rows(parent: Trained, examples: Examples) -> bool:
    """Whether `examples` are known to hold the parent's own rows, and have more classes."""
    has_its_rows = parent.seen_texts is not None and not missing_rows(parent, examples)
    return has_its_rows and len(examples.labels.classes) > len(parent.classes)


def replayed_labels(parent: Trained, rows: Examples, texts: Sequence[str]) -> np.ndarray:
    """[texts, classes]: what `parent` says, except of texts that look like a new class's rows."""
    teacher, classes = predictor_for(parent), rows.labels.classes
    old, targets = codes_in(classes, parent.classes), rows.labels.indicators()
    labels = np.zeros((len(texts), len(classes)), np.float32)
    if len(new := np.setdiff1d(np.flatnonzero(targets.any(axis=0)), old)):
        features = teacher.embed([*rows.texts, *texts])
        features = normalize(features - features.mean(axis=0))
        for code in new:
            labels[:, code] = _like_the_positives(features, targets[:, code])
    if parent.multi_label:
        labels[:, old] = teacher.predict_proba(texts)
        return labels
    labels[:, old] = teacher.predict_proba(texts) * (1 - labels.sum(axis=1, keepdims=True)).clip(0)
    return labels / labels.sum(axis=1, keepdims=True)


def _like_the_positives(features: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """For the rows of `features` past `marks`: learning from positive and unlabelled texts."""
    known = np.append(marks, np.zeros(len(features) - len(marks)))[: len(marks) + MAX_NEGATIVES]
    for _ in range(3):
        fitted = LogisticRegression(alpha=0.1).fit(features[: len(known)], known)
        scores = fitted.predict_proba(features)[:, 1]
        # Some of the unlabelled texts are positives too, which lowers every score alike.
        scores = (scores[len(marks) :] / np.median(scores[: len(marks)][marks > 0])).clip(max=1)
        known[len(marks) :] = scores[:MAX_NEGATIVES] > 0.5
    return scores
