"""The record of what a run really used. It quotes no text and no path."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

from textcnn_keras.data.examples import Examples
from textcnn_keras.data.spool import in_chunks
from textcnn_keras.errors import InputError
from textcnn_keras.progress import Progress
from textcnn_keras.store import shareable_name
from textcnn_keras.vectors.distil import vectors_folder
from textcnn_keras.vectors.encoder import Encoder, hub_identity
from textcnn_keras.vectors.languages import ENGLISH_ENCODER, MULTILINGUAL_ENCODER, REVISIONS
from textcnn_keras.version import VERSION

LICENCES = {ENGLISH_ENCODER: "mit", MULTILINGUAL_ENCODER: "apache-2.0"}  # from their model cards


def stamp() -> dict[str, Any]:
    return {"version": VERSION, "created": datetime.now(UTC).isoformat(timespec="seconds")}


def data_record(examples: Examples, unlabelled: Sequence[str]) -> dict[str, Any]:
    """The hash is of the rows as they were read, so the file's name and format do not change it."""
    labels, digest, characters = examples.labels, sha256(), 0
    for chunk in in_chunks(examples.texts):
        characters += sum(map(len, chunk))
        digest.update(json.dumps(chunk).encode())
    digest.update(json.dumps(labels.classes.tolist()).encode())
    soft = None if labels.soft is None else labels.soft.data
    for array in (labels.codes, labels.starts, soft, examples.weights):
        digest.update(b"" if array is None else array.astype("<f8").tobytes())
    return {
        "sha256": digest.hexdigest(),
        "rows": len(examples),
        "characters": characters,
        "unlabelled_texts": len(unlabelled),
        "labels": labels.counts_by_name(),
    }


def encoder_record(name: str) -> dict[str, Any]:
    """For an encoder that the run has used. What cannot be known is None."""
    encoder = Encoder(name, Progress(False))
    if Path(name).expanduser().is_dir():
        with (encoder.folder / "model.safetensors").open("rb") as weights:
            revision = f"sha256:{file_digest(weights, 'sha256').hexdigest()}"
        licence = _licence_in(encoder.folder)
    elif name in REVISIONS:
        # Cached vectors serve without the encoder, which must not be fetched just for this.
        pinned = vectors_folder(hub_identity(name, REVISIONS[name]))
        revision = REVISIONS[name] if any(pinned.glob("*.npz")) else encoder.folder.name
        licence = LICENCES[name]
    else:
        from textcnn_keras.vectors.hub import download

        revision, licence = encoder.folder.name, None
        with suppress(InputError):  # it has no model card, or we are offline
            licence = _licence_in(download(name, revision, ["README.md"], Progress(False)))
    return {"name": shareable_name(name), "revision": revision, "licence": licence}


def _licence_in(folder: Path) -> str | None:
    with suppress(OSError):
        card = (folder / "README.md").read_text("utf-8", "replace")
        if found := re.search(r"^license: *['\"]?([\w.-]+)", card, re.MULTILINE):
            return found[1]
    return None
