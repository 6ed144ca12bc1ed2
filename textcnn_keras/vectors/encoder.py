"""A Hugging Face sentence encoder, run by keras-hub."""

import json
import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from textcnn_keras.errors import InputError
from textcnn_keras.progress import Progress
from textcnn_keras.text.tokenizer import like_lengths

FILES = ["config.json", "tokenizer.json", "model.safetensors"]
BATCH_TOKENS = 1536
MAX_TOKENS = 256


class Encoder:
    """`name` is a folder that holds FILES, or a model on the hub. Nothing loads until needed."""

    def __init__(self, name: str, progress: Progress) -> None:
        self.name, self._progress = name, progress

    @cached_property
    def folder(self) -> Path:
        folder = Path(self.name).expanduser()
        if not folder.is_dir():
            return _download(self.name, self._progress)
        if absent := [file for file in FILES if not (folder / file).is_file()]:
            raise InputError(f"The encoder folder {folder} lacks {', '.join(absent)}.")
        return folder

    def pieces(self) -> tuple[list[str], list[bool]]:
        """The vocabulary by id, without its markers, and which pieces go on inside a word."""
        saved = json.loads((self.folder / "tokenizer.json").read_bytes())
        kind, vocabulary = saved["model"].get("type"), saved["model"]["vocab"]
        if isinstance(vocabulary, list):  # SentencePiece, with scores
            words = [word for word, _ in vocabulary]
            return [w.removeprefix("▁") for w in words], [not w.startswith("▁") for w in words]
        if "merges" in saved["model"]:
            raise InputError(
                f"{self.name} has a {kind or 'BPE'} tokenizer, whose pieces are not whole "
                "characters. Choose a BERT, DistilBERT or XLM-RoBERTa encoder."
            )
        words = sorted(vocabulary, key=vocabulary.get)
        return [w.removeprefix("##") for w in words], [w.startswith("##") for w in words]

    def embed_pieces(self, ids: Sequence[int], description: str) -> np.ndarray:
        """[entries, 2, dim]: each entry read as if it were a whole text, and its input vector."""
        first, last = self._tokenizer.encode("").ids
        outputs = self._embed([[first, piece, last] for piece in ids], description)
        inputs = self._backbone.token_embedding.embeddings.numpy()[list(ids)]
        return np.stack([outputs, _unit_length(inputs)], axis=1)

    def embed_texts(self, texts: Sequence[str], description: str) -> np.ndarray:
        clean = [text[: 10 * MAX_TOKENS].encode(errors="replace").decode() for text in texts]
        encoded = [list(encoding.ids) for encoding in self._tokenizer.encode_batch(clean)]
        return self._embed([[*ids[:-1][: MAX_TOKENS - 1], ids[-1]] for ids in encoded], description)

    def _embed(self, texts: list[list[int]], description: str) -> np.ndarray:
        """The mean of the last layer over each text's tokens, at unit length."""
        vectors = np.empty((len(texts), self._backbone.hidden_dim), np.float32)
        lengths = np.array([len(ids) for ids in texts])
        with self._progress.bar(description, int(lengths.sum())) as bar:
            for rows in like_lengths(lengths, BATCH_TOKENS):
                present = np.arange(lengths[rows[0]]) < lengths[rows, None]
                ids = np.zeros(present.shape, np.int32)
                ids[present] = np.concatenate([texts[row] for row in rows])
                vectors[rows] = np.einsum("btd,bt->bd", self._last_layer(ids, present), present)
                bar.update(int(present.sum()))
        return _unit_length(vectors)

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        tokenizer.padding = tokenizer.truncation = None
        return tokenizer.compile()

    @cached_property
    def _backbone(self) -> Any:
        from textcnn_keras.backend import silenced

        folder = str(self.folder)
        with silenced():
            from keras_hub.models import Backbone
        try:
            return Backbone.from_preset(folder)
        except (ValueError, KeyError) as error:
            raise InputError(f"keras-hub cannot run the encoder {self.name}: {error}") from error

    @cached_property
    def _last_layer(self) -> Any:
        from textcnn_keras.backend import tf

        def call(ids: Any, present: Any) -> Any:
            inputs = {"token_ids": ids, "padding_mask": present, "segment_ids": 0 * ids}
            outputs = self._backbone({name: inputs[name] for name in self._backbone.input})
            return outputs["sequence_output"] if isinstance(outputs, dict) else outputs

        specs = [tf.TensorSpec((None, None), dtype) for dtype in (tf.int32, tf.bool)]
        return tf.function(call, input_signature=specs)


def _unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


def _download(name: str, progress: Progress) -> Path:
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub import try_to_load_from_cache as cached

    paths = [cached(name, file) for file in FILES]
    if all(isinstance(path, str) for path in paths):
        return Path(str(paths[0])).parent
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        # One short request first, because a download retries a dead host for minutes.
        size = get_hf_file_metadata(hf_hub_url(name, FILES[-1]), timeout=10).size or 0
        progress.note(f"Downloading {name} ({size / 1e6:.0f} MB), once.")
        paths = [hf_hub_download(name, file) for file in FILES]
    except Exception as error:  # the hub client's errors share no base class
        raise InputError(
            f"Could not download {name} from {constants.ENDPOINT}: {str(error).splitlines()[0]}\n"
            "- To use a mirror, set HF_ENDPOINT, for instance to https://hf-mirror.com.\n"
            f"- To use a local folder with {', '.join(FILES)}, pass --vectors FOLDER.\n"
            "- To train with no download, pass --vectors word2vec."
        ) from error
    return Path(str(paths[0])).parent
