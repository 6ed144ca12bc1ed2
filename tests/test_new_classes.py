"""Adding a class to a saved model, with its old rows at hand."""

import numpy as np
from conftest import TINY

from textcnn_keras import TextClassifier


def noisy_rows(count, classes, seed):
    """Each class leans to 40 of 400 words, so a model ends up learning its rows by heart."""
    rng = np.random.default_rng(seed)
    words = np.array([a + b + "x" for a in "abcdefghijklmnopqrst" for b in "abcdefghijklmnopqrst"])
    labels = rng.choice(classes, count)
    texts = [[*rng.choice(words, 6), *rng.choice(words[40 * c :][:40], 2)] for c in labels]
    return [" ".join(rng.permutation(text)) for text in texts], labels.tolist()


def test_a_new_class_attracts_fewer_unseen_texts_of_the_old_ones(tmp_path):
    old, new = noisy_rows(600, [0, 1, 2], seed=0), noisy_rows(200, [3], seed=1)
    settings = TINY | {"embedding_dim": 64, "num_filters": 32}
    TextClassifier(**settings).fit(*old).export(tmp_path, "textcnn")
    both, unseen = (old[0] + new[0], old[1] + new[1]), noisy_rows(1000, [0, 1, 2], seed=2)[0]
    usual, with_given_epochs = (
        TextClassifier(**settings, epochs=epochs).fit(*both, start_from=tmp_path).predict(unseen)
        for epochs in (None, 7)
    )
    assert np.mean(usual == 3) < 0.8 * np.mean(with_given_epochs == 3)
