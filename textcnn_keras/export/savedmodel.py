"""A SavedModel that takes raw text and needs nothing but TensorFlow."""

from pathlib import Path
from typing import Any

from textcnn_keras.backend import keras, tf
from textcnn_keras.export.tokenizer import GraphTokenizer
from textcnn_keras.models import build_graph
from textcnn_keras.trained import Trained

BATCH_TOKENS = 1024


class Served(tf.Module):
    def __init__(self, trained: Trained, graph: keras.Model) -> None:
        super().__init__()
        self._tokenizer = GraphTokenizer(trained.tokenizer)
        # A function hides the layers from the saver, which should store the weights alone.
        self._graph = lambda ids: graph(ids)
        self._weights = [variable.value for variable in graph.variables]
        self._names = trained.classes.astype(str).tolist()
        self._thresholds = trained.decision_thresholds() if trained.multi_label else None

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="text")], autograph=False)
    def __call__(self, text: tf.Tensor) -> dict[str, tf.Tensor]:
        probabilities = self._probabilities(self._tokenizer(text))
        outputs = {
            "probabilities": probabilities,
            "label": tf.gather(self._names, tf.argmax(probabilities, axis=1)),
        }
        if self._thresholds is not None:
            outputs["applies"] = probabilities >= self._thresholds
        return outputs

    @tf.function(input_signature=[], autograph=False)
    def classes(self) -> dict[str, tf.Tensor]:
        return {"classes": tf.constant(self._names)}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="text")], autograph=False)
    def token_ids(self, text: tf.Tensor) -> tf.Tensor:
        return self._tokenizer(text).to_tensor()

    def _probabilities(self, ids: tf.RaggedTensor) -> tf.Tensor:
        """Texts of like length go together, so one long text does not pad all the others."""
        lengths = tf.cast(ids.row_lengths(), tf.int32)
        order = tf.argsort(lengths, direction="DESCENDING")

        def score(start: tf.Tensor, parts: Any) -> tuple[tf.Tensor, Any]:
            longest = tf.maximum(lengths[order[start]], 1)
            rows = order[start : start + 1 + BATCH_TOKENS // longest]
            batch = tf.gather(ids, rows).to_tensor(shape=tf.stack([tf.size(rows), longest]))
            return start + tf.size(rows), parts.write(parts.size(), self._graph(batch))

        shape = [None, len(self._names)]
        parts = tf.TensorArray(
            tf.float32, 0, dynamic_size=True, infer_shape=False, element_shape=shape
        )
        _, parts = tf.while_loop(lambda start, _: start < tf.size(order), score, (0, parts))
        return tf.gather(parts.concat(), tf.math.invert_permutation(order))


def write(trained: Trained, folder: Path, graph: keras.Model | None = None) -> None:
    served = Served(trained, graph or build_graph(trained))
    if graph:  # a small export has no room for a second copy of the character table
        served.token_ids = None
    signatures = {"serving_default": served.__call__, "classes": served.classes}
    try:
        tf.saved_model.save(served, str(folder), signatures)
    except tf.errors.OpError as error:  # such as a full disk
        raise OSError(error.message) from error
