"""The model folder. docs/model-folder.md describes the format.

The manifest names the other files, and a save gives those new names. Replacing the manifest is
therefore the one atomic step from the old model to the new.
"""

import gzip
import json
import math
import os
import re
import shutil
import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from textcnn_keras.atomic import writing_into
from textcnn_keras.config import Settings
from textcnn_keras.errors import InputError
from textcnn_keras.readers.options import TrainingColumns
from textcnn_keras.rounding import Quantized
from textcnn_keras.text.tokenizer import Tokenizer
from textcnn_keras.trained import Trained
from textcnn_keras.weights import Weights, weights_from_bytes, weights_to_bytes

FORMAT, FORMAT_VERSION = "textcnn_keras", 2
SEEN_TEXTS = "seen_texts"  # kept among the weights
# The fields of `Trained` that the manifest holds as they are.
ADDED_IN_FORMAT_2: dict[str, Any] = {
    "priors": [],
    "indicator": False,
    "read_with": None,
    "min_confidence": 0.0,
    "none_output": False,
    "provenance": {},
}
PLAIN_FIELDS = ["multi_label", "temperature", "thresholds", *ADDED_IN_FORMAT_2]
MANIFEST = "manifest.json"
HUB_NAME = re.compile(r"(?!.*\.(txt|vec|bin|gz|bz2|zip|model|kv)$)\w[\w.-]*/\w[\w.-]*")
STAMPED = re.compile(r"(tokenizer|weights)-[0-9a-f]{16}\.(json|npz|safetensors)(\.gz)?")
CLUTTER = {".DS_Store", "Thumbs.db", ".gitkeep", ".ipynb_checkpoints"}

type Files = dict[str, bytes]  # by name


def read_model(folder: str | Path, *, summed: bool = False) -> Trained:
    """`summed` allows one channel in place of two, which is enough to predict with."""
    folder = Path(folder).expanduser()
    manifest = _read_manifest(folder)
    try:
        return _read_files(folder, manifest, summed)
    except Exception as error:  # the libraries have a dozen ways to report damage
        if _read_manifest(folder) != manifest:  # another process has just saved a new model
            return read_model(folder, summed=summed)
        raise InputError(
            f"The model in {folder} is damaged ({error}). Copy it again, or train it again."
        ) from error


def check_destination(folder: Path) -> None:
    """Refuse a place where saving would overwrite anything but a model."""
    from textcnn_keras.workspace import WORKSPACE

    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Choose a folder for the model.")
    names = {path.name for path in folder.glob("*")}
    # A first save that was cut off leaves its workspace and no manifest.
    if names <= CLUTTER or (WORKSPACE in names and MANIFEST not in names):
        return
    try:
        _read_manifest(folder)
    except InputError as error:
        raise InputError(
            f"{folder} is not empty, and holds no model that this version could replace. "
            "Nothing was changed. Choose a new or empty folder."
        ) from error


@contextmanager
def writing_model(
    folder: Path, trained: Trained, derived: Sequence[Path] = (), files: Files | None = None
) -> Iterator[Callable[[Path, str], AbstractContextManager[Path]]]:
    """Save `trained`, and keep other saves out while the block adds the files that derive from it.

    The earlier model's `derived` files are deleted first, so that none is ever beside another
    model's manifest. The block gets `writing_into` for paths inside the folder.
    `files` replace the usual `model_files(trained)`.
    """
    from filelock import FileLock  # not above, as it would slow every `load`

    from textcnn_keras.workspace import WORKSPACE, check_unclaimed

    check_destination(folder)
    staged = folder / WORKSPACE / "staged"
    staged.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / WORKSPACE / "lock"):
        check_unclaimed(folder)
        shutil.rmtree(staged, ignore_errors=True)  # what a killed save left
        staged.mkdir()
        files = files or model_files(trained)
        paths = {name.partition("-")[0]: folder / name for name in files}
        superseded = [path for path in folder.iterdir() if STAMPED.fullmatch(path.name)]
        earlier = {paths[path.name.partition("-")[0]]: path.stat() for path in superseded}
        # A file that had no predecessor is as private as the weights were.
        for path in (folder / name for name in derived):
            if status := path.stat() if path.exists() else earlier.get(paths["weights"]):
                earlier[path] = status
        try:
            with writing_into(folder, MANIFEST, earlier, staged) as new:
                for file, data in files.items():
                    (new / file).write_bytes(data)
                for name in derived:
                    (folder / name).unlink(missing_ok=True)
            for path in superseded:
                path.unlink()
            yield lambda inner, last: writing_into(folder / inner, last, earlier, staged)
        finally:
            shutil.rmtree(staged, ignore_errors=True)


def model_files(
    trained: Trained,
    quantized: Mapping[str, Sequence[np.ndarray | Quantized]] | None = None,
    *,
    exported: bool = False,
) -> Files:
    """All that `read_model` needs. `quantized` are its weights in coarse codes, to compress.

    `exported` marks a copy, which another export may replace.
    """
    stamp, settings = os.urandom(8).hex(), shareable_settings(trained.settings)
    tokenizer_name, weights_name = f"tokenizer-{stamp}.json", f"weights-{stamp}.safetensors"
    table = trained.tokenizer.to_json()
    vocabulary = table.pop("vocabulary")  # left readable, so that anyone can check what it quotes
    characters = b64encode(zlib.compress(compact_json(table))).decode()
    tokenizer = compact_json({"vocabulary": vocabulary, "characters": characters})
    weights = weights_to_bytes(
        {**(quantized or trained.weights), SEEN_TEXTS: trained.seen_texts or ()},
        sparse=bool(quantized),
    )
    if quantized:
        # Codes repeat only as runs of zeros. Short blocks let the Huffman codes follow them.
        packer = zlib.compressobj(wbits=31, memLevel=5, strategy=zlib.Z_RLE)
        weights_name, weights = f"{weights_name}.gz", packer.compress(weights) + packer.flush()
        tokenizer_name, tokenizer = f"{tokenizer_name}.gz", gzip.compress(tokenizer, 6, mtime=0)
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "exported": exported,
        "classes": trained.classes.tolist(),
        **{name: getattr(trained, name) for name in PLAIN_FIELDS},
        "settings": settings,
        "settings_crc32": _settings_checksum(settings),
        "tokenizer": tokenizer_name,
        "tokenizer_crc32": zlib.crc32(tokenizer),
        "weights": weights_name,
        "weights_crc32": zlib.crc32(weights),
    }
    text = json.dumps(manifest, indent=2, ensure_ascii=False).encode(errors="backslashreplace")
    return {tokenizer_name: tokenizer, weights_name: weights, MANIFEST: text}


def total_size(files: Files) -> int:
    return sum(map(len, files.values()))


def compact_json(content: Any) -> bytes:
    text = json.dumps(content, ensure_ascii=False, separators=(",", ":"))
    # The character table holds halves of surrogate pairs, which JSON can hold only as escapes.
    return text.encode(errors="backslashreplace")


def shareable_settings(settings: Settings) -> dict[str, Any]:
    """The settings, with a file's name in place of its path."""
    return asdict(settings) | {"vectors": shareable_name(str(settings.vectors))}


def shareable_name(vectors: str) -> str:
    is_hub_name = HUB_NAME.fullmatch(vectors) and not Path(vectors).exists()
    return vectors if is_hub_name else Path(vectors).name or "."


def model_id(manifest: dict[str, Any]) -> str:
    """A hash of all that decides a model's answers, so each save of one model has the same."""
    ignored = {"exported", "provenance", "tokenizer"}
    if "weights_crc32" in manifest:  # format 1 has only the file's random name to go by
        ignored.add("weights")
    kept = {name: value for name, value in manifest.items() if name not in ignored}
    return sha256(json.dumps(kept, sort_keys=True).encode()).hexdigest()[:12]


def write_arrays(file: Path | BinaryIO, arrays: Weights) -> None:
    """As NumPy's archive, which checkpoints use and format 1 did."""
    flat: Any = {f"{k}/{i}": array for k, group in arrays.items() for i, array in enumerate(group)}
    np.savez(file, **flat)


def read_arrays(file: Path | BinaryIO) -> Weights:
    """Read what `write_arrays` wrote. The archive's checksums catch damage."""
    arrays = defaultdict(list)
    with np.lib.npyio.NpzFile(file) as archive:  # type: ignore[arg-type]
        for key, array in archive.items():
            arrays[key.partition("/")[0]].append(array)
    return dict(arrays)


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except FileNotFoundError, NotADirectoryError:
        manifest = None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{folder / MANIFEST} is damaged ({error}). Copy the model again, or train a new one."
        ) from error
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise InputError(
            f"There is no model in {folder}. Name the folder that `textcnn train --out` "
            f"or `save` wrote: it holds {MANIFEST}."
        )
    if manifest.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"The model in {folder} has format version {manifest.get('format_version')}, and "
            f"this release reads up to {FORMAT_VERSION}. Upgrade to a newer textcnn_keras."
        )
    return manifest


def _read_files(folder: Path, manifest: dict[str, Any], summed: bool) -> Trained:
    def checked(part: str) -> bytes:
        data = (folder / Path(manifest[part]).name).read_bytes()
        if zlib.crc32(data) != manifest[f"{part}_crc32"]:
            raise ValueError(f"{manifest[part]} fails its checksum")
        return gzip.decompress(data) if manifest[part].endswith(".gz") else data

    settings = Settings.of(**{"token_dropout": 0} | manifest["settings"])  # format 1 had none
    tokenizer = json.loads(checked("tokenizer"))
    identity = model_id(manifest)
    if manifest["format_version"] == 1:
        manifest = ADDED_IN_FORMAT_2 | manifest
        tokenizer["combining_classes"] = [[0, 0]]  # it left marks as they were typed
        weights = read_arrays(folder / Path(manifest["weights"]).name)
    elif _settings_checksum(manifest["settings"]) != manifest["settings_crc32"]:
        raise ValueError("the settings fail their checksum")
    else:
        tokenizer |= json.loads(zlib.decompress(b64decode(tokenizer["characters"])))
        weights = weights_from_bytes(checked("weights"), summed=summed)
        if summed and "frozen" in weights:
            settings = replace(settings, channels="static")
    seen_texts = weights.pop(SEEN_TEXTS, None)
    for name, arrays in weights.items():
        if not all(map(_is_finite, arrays)):
            raise ValueError(f"the weights of '{name}' are not finite 32-bit numbers")
    _check_fields(manifest)
    manifest = manifest | {name: tuple(manifest[name]) for name in ("thresholds", "priors")}
    trained = Trained(
        settings,
        Tokenizer.from_json(tokenizer),
        np.array(manifest["classes"]),
        weights,
        id=identity,
        seen_texts=None if seen_texts is None else tuple(seen_texts),
        **{name: manifest[name] for name in PLAIN_FIELDS},
    )
    trained.check_shapes()
    return trained


def _is_finite(array: np.ndarray | Quantized) -> bool:
    if isinstance(array, Quantized):
        fits = array.codes.dtype == np.int8 and array.steps.shape == (len(array), 1)
        return fits and bool(np.isfinite(array.steps).all())
    return array.dtype == np.float32 and bool(np.isfinite(array.sum()))


def _check_fields(manifest: dict[str, Any]) -> None:
    classes = manifest["classes"]

    def is_number(value: Any) -> bool:
        return type(value) in (int, float) and math.isfinite(value)

    def one_for_each_class(values: Any) -> bool:
        are_shares = all(is_number(value) and 0 <= value <= 1 for value in values)
        return are_shares and len(values) in (0, len(classes))

    tests: dict[str, Callable[[Any], Any]] = {
        "classes": lambda names: (
            isinstance(names, list)
            and (all(isinstance(n, str) for n in names) or all(map(math.isfinite, names)))
            and len(set(names)) == len(names)
        ),
        "multi_label": lambda value: isinstance(value, bool),
        "indicator": lambda value: isinstance(value, bool),
        "temperature": lambda value: is_number(value) and 1e-6 < value < 1e6,
        "min_confidence": lambda value: is_number(value) and 0 <= value <= 1,
        "none_output": lambda value: isinstance(value, bool),
        "provenance": lambda value: isinstance(value, dict),
        "thresholds": one_for_each_class,
        "priors": one_for_each_class,
        "read_with": lambda value: value is None or TrainingColumns(**value),
    }
    for name, test in tests.items():
        with suppress(TypeError):
            if test(manifest[name]):
                continue
        raise ValueError(f"{name} cannot be {manifest[name]!r:.60}")


def _settings_checksum(settings: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(settings, sort_keys=True).encode())
