"""What ONNX and LiteRT share. Neither has an op that cuts a string into characters, so their
graphs take token ids, and the tokenizer's data goes beside them."""

import json
from pathlib import Path
from typing import Any

from textcnn_keras.backend import keras, tf
from textcnn_keras.trained import Trained

TOKEN_IDS = tf.TensorSpec([None, None], tf.int32, name="token_ids")


def traced(graph: keras.Model) -> Any:
    return tf.function(
        lambda token_ids: {"probabilities": graph(token_ids)},
        input_signature=[TOKEN_IDS],
        autograph=False,
    )


def write_companions(trained: Trained, folder: Path) -> None:
    labels: dict[str, Any] = {"classes": trained.classes.tolist()}
    if trained.multi_label:
        labels["thresholds"] = trained.decision_thresholds().tolist()
    for name, content in {"tokenizer": trained.tokenizer.to_json(), "labels": labels}.items():
        text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
        # The table folds lone surrogates, which JSON can hold only as escapes.
        (folder / f"{name}.json").write_bytes(text.encode(errors="backslashreplace"))
