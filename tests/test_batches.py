"""What training drops from its texts."""

import numpy as np
from conftest import topic_rows

from textcnn_keras.config import Settings
from textcnn_keras.training.batches import Corpus


def test_token_dropout_thins_only_unspaced_scripts_and_fades(fitted):
    tokenizer, texts = fitted.trained_.tokenizer, topic_rows(400)[0]
    corpus = Corpus(tokenizer, 1)
    rows = corpus.add(texts, lambda at: (np.ones((len(at), 1)), np.ones(len(at))))
    chinese = np.array(["一" <= token[0] <= "鿿" for token in tokenizer.vocabulary])

    def counts(ids):
        return np.bincount(chinese[ids[ids > 0]])

    def kept_shares(epoch, **given):
        settings = Settings.of(epochs=50, **given)
        [(ids, *_)] = corpus.training_chunks(rows, settings, lambda: epoch, bucketed=False)
        return (counts(ids.numpy()) / counts(tokenizer.encode(texts).ids)).tolist()

    (spaced, first), (_, last) = kept_shares(0), kept_shares(49)
    assert spaced == 1 and 0.65 < first < 0.75 and last > 0.95
    assert kept_shares(0, preset="kim") == [1, 1]
