"""Vectors learnt from the training texts themselves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from textcnn_keras.data.spool import in_chunks
from textcnn_keras.text.tokenizer import Tokenizer
from textcnn_keras.vectors.table import standardised

TOKENS_TO_SEE = 3_000_000  # a small corpus is read more often


@dataclass
class _Sentences:
    """gensim reads its corpus several times, so a generator will not do."""

    texts: Sequence[str]
    tokenizer: Tokenizer

    def __iter__(self) -> Iterator[list[str]]:
        for chunk in in_chunks(self.texts):
            yield from self.tokenizer.tokenize(chunk)


def word2vec_rows(
    texts: Sequence[str], tokenizer: Tokenizer, rows: np.ndarray, seed: int
) -> np.ndarray:
    """`rows`, with skip-gram vectors for the tokens that occur in `texts`."""
    from gensim.models import Word2Vec

    sentences = _Sentences(texts, tokenizer)
    # More workers would make the result depend on their timing.
    model = Word2Vec(vector_size=rows.shape[1], sg=1, min_count=1, workers=1, seed=seed)
    model.build_vocab(sentences)
    epochs = int(np.clip(TOKENS_TO_SEE // model.corpus_total_words, 1, 30))
    model.train(sentences, total_examples=model.corpus_count, epochs=epochs)
    learnt = np.array([token in model.wv for token in tokenizer.vocabulary])
    rows[learnt] = standardised(model.wv[np.array(tokenizer.vocabulary, object)[learnt]])
    return rows
