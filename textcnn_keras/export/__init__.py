"""The model for other runtimes. Every format is a folder."""

import importlib
from pathlib import Path
from tempfile import TemporaryDirectory

from textcnn_keras.errors import InputError
from textcnn_keras.trained import Trained

# Each format's module, and the file by which an earlier export is known.
FORMATS = {"savedmodel": "saved_model.pb", "onnx": "model.onnx", "litert": "model.tflite"}


def export(trained: Trained, folder: str | Path, format: str = "savedmodel") -> None:
    """Write to `folder`, which must be new, empty or an earlier export in the same format."""
    folder = Path(folder).expanduser()
    if format not in FORMATS:
        raise InputError(f"format must be {' | '.join(FORMATS)}, but got {format!r}.")
    if folder.is_file() or (any(folder.glob("*")) and not (folder / FORMATS[format]).exists()):
        raise InputError(
            f"{folder} holds something other than a {format} export. "
            "Nothing was changed. Choose a new or empty folder."
        )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".draft-", dir=folder.parent) as scratch:
        draft = Path(scratch, "export")
        export_into(draft, trained, format)
        if not folder.exists():
            draft.rename(folder)  # whole, for a server that watches the folder above
        for path in [path for path in draft.rglob("*") if path.is_file()]:
            target = folder / path.relative_to(draft)
            target.parent.mkdir(exist_ok=True)
            path.replace(target)


def export_into(folder: Path, trained: Trained, format: str) -> None:
    folder.mkdir(parents=True)
    importlib.import_module(f"{__name__}.{format}").write(trained.with_one_channel(), folder)
