"""A Hugging Face sentence encoder, loaded by keras-hub."""

import json
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any

from textcnn_keras.errors import InputError
from textcnn_keras.progress import Progress
from textcnn_keras.quiet import silenced
from textcnn_keras.vectors.languages import REVISIONS

FILES = ["config.json", "tokenizer.json", "model.safetensors"]


class Encoder:
    """`name` is a folder that holds FILES, or a model on the hub. Nothing loads until needed."""

    def __init__(self, name: str, progress: Progress) -> None:
        self.name, self._progress = name, progress

    @cached_property
    def folder(self) -> Path:
        folder = Path(self.name).expanduser()
        if not folder.is_dir():
            from textcnn_keras.vectors.hub import download  # its client is slow to import

            return download(self.name, REVISIONS.get(self.name), FILES, self._progress)
        if absent := [file for file in FILES if not (folder / file).is_file()]:
            raise InputError(f"The encoder folder {folder} lacks {', '.join(absent)}.")
        return folder

    @property
    def identity(self) -> str:
        """A name for its files as they are now, to cache by."""
        if not Path(self.name).expanduser().is_dir():
            return hub_identity(self.name, self.folder.name)
        stamps = [(self.folder / file).stat() for file in FILES]
        files = str(self.folder.resolve()), [(s.st_size, s.st_mtime_ns) for s in stamps]
        return "folder-" + blake2b(ascii(files).encode(), digest_size=8).hexdigest()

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

    def inputs(self, ids: Any) -> dict[str, Any]:
        """What the backbone takes for a batch of ids, with nothing masked."""
        # Zeros as `0 * ids` would lose their shape in the LiteRT converter.
        inputs = {"token_ids": ids, "padding_mask": ids >= 0, "segment_ids": ids // 2**30}
        return {name: inputs[name] for name in self.backbone.input}

    @cached_property
    def tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self.folder / "tokenizer.json"))
        tokenizer.padding = tokenizer.truncation = None
        return tokenizer.compile()

    @cached_property
    def backbone(self) -> Any:
        with silenced():
            from keras_hub.models import Backbone
        try:
            backbone = Backbone.from_preset(str(self.folder))
        except (ValueError, KeyError) as error:
            raise InputError(f"keras-hub cannot run the encoder {self.name}: {error}") from error
        if backbone.token_embedding.output_dim != backbone.hidden_dim:
            raise InputError(
                f"{self.name} has narrower token vectors than layers, as ALBERT does. "
                "Choose a BERT, DistilBERT or XLM-RoBERTa encoder."
            )
        return backbone


def hub_identity(name: str, revision: str) -> str:
    return f"{name.replace('/', '--')}@{revision}"
