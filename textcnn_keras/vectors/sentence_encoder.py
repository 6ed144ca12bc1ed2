"""Runs an encoder: on whole texts for the teacher, and on single pieces for static vectors.

The transformer runs in LiteRT with 8-bit weights, over three times as fast as in TensorFlow.
That model is converted once and cached, with the token embedding beside
it, which would otherwise take most of the converter's memory.
"""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from textcnn_keras.atomic import replacing
from textcnn_keras.backend import keras, tf, to_litert
from textcnn_keras.cache import cache_folder
from textcnn_keras.kernels.native import thread_count
from textcnn_keras.quiet import silenced
from textcnn_keras.text.tokenizer import Tokens, length_buckets
from textcnn_keras.vectors.encoder import Encoder

MAX_TOKENS, BATCH_TOKENS = 256, 1536
READ_CHARACTERS = 10 * MAX_TOKENS
DEPTHS = (2 / 3, 5 / 6, 1)


class SentenceEncoder:
    """`depths` are the layers to pool, as shares of the encoder's depth. Later ones are left out.

    `done` is told how many more texts have been read.
    """

    def __init__(
        self, encoder: Encoder, depths: Sequence[float], done: Callable[[int], Any]
    ) -> None:
        from ai_edge_litert.interpreter import Interpreter

        folder = cache_folder(f"sentence-encoders-1/{encoder.identity}")
        layers = folder / ("-".join(f"{depth:.2f}" for depth in depths) + ".tflite")
        table = folder / "tokens.npy"
        if not (layers.exists() and table.exists()):
            _convert(encoder, depths, layers, table)
        self._tokenizer, self._table = encoder.tokenizer, np.load(table, mmap_mode="r")
        self._depths, self._done = len(depths), done
        with silenced():
            interpreter = Interpreter(model_content=layers.read_bytes(), num_threads=thread_count())
            interpreter.allocate_tensors()
        self._run = interpreter.get_signature_runner()

    def read(self, texts: Sequence[str]) -> np.ndarray:
        """[texts, depths, features]: the mean over each text's tokens."""
        if not len(texts):
            return np.empty((0, self._depths, self._table.shape[1]), np.float32)
        clean = [text[:READ_CHARACTERS].encode(errors="replace").decode() for text in texts]
        encoded = [list(encoding.ids) for encoding in self._tokenizer.encode_batch(clean)]
        cut = [np.array([*ids[:-1][: MAX_TOKENS - 1], ids[-1]]) for ids in encoded]
        return self._means(Tokens.of(cut))

    def read_pieces(self, ids: Sequence[int]) -> np.ndarray:
        """[pieces, 2, features]: each piece read as a whole text, and its input vector."""
        first, last = self._tokenizer.encode("").ids
        texts = np.array([(first, piece, last) for piece in ids], np.int32).ravel()
        outputs = self._means(Tokens(texts, 3 * np.arange(len(ids) + 1)))[:, -1]
        both = np.stack([outputs, self._table[list(ids)]], axis=1)
        return both / np.linalg.norm(both, axis=2, keepdims=True).clip(1e-12)

    def _means(self, tokens: Tokens) -> np.ndarray:
        lengths = np.diff(tokens.offsets)
        features = np.empty((len(lengths), self._depths, self._table.shape[1]), np.float32)
        for rows in length_buckets(lengths, BATCH_TOKENS):
            vectors = self._table[tokens.take(rows).padded()].astype(np.float32)
            present = np.arange(vectors.shape[1]) < lengths[rows, None]
            features[rows] = self._run(vectors=vectors, present=present)["sums"]
            self._done(len(rows))
        return features / lengths[:, None, None].astype(np.float32)


def _convert(encoder: Encoder, depths: Sequence[float], model: Path, table: Path) -> None:
    backbone = encoder.backbone
    layers, embedding = backbone.transformer_layers, backbone.token_embedding
    body = keras.Model(
        backbone.input, [layers[math.ceil(d * len(layers)) - 1].output for d in depths]
    )

    def sums(vectors: tf.Tensor, present: tf.Tensor) -> dict[str, tf.Tensor]:
        inputs = encoder.inputs(tf.cast(present, tf.int32)) | {"padding_mask": present}
        with patch.object(embedding, "call", lambda *ids, **options: vectors):
            states = tf.stack(tf.nest.flatten(body(inputs)), axis=2)
        mask = keras.ops.expand_dims(tf.cast(present, tf.float32), (2, 3))
        return {"sums": tf.reduce_sum(states * mask, axis=1)}

    specs = [tf.TensorSpec((None, None, backbone.hidden_dim)), tf.TensorSpec((None, None), tf.bool)]
    traced = tf.function(sums, input_signature=specs, autograph=False)
    variables = [variable for variable in body.variables if variable is not embedding.embeddings]
    with replacing(table) as path:
        np.save(path, tf.cast(embedding.embeddings.value, tf.float16))
    with replacing(model) as path:
        path.write_bytes(to_litert(traced, variables, quantized=True))
