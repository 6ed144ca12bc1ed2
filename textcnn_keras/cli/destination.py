"""Where a command writes: the folder that it trains into, or a table."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from hashlib import sha256
from itertools import chain, count
from pathlib import Path

import click

from textcnn_keras.errors import InputError

SAVED_MODELS = Path("saved_models")


def _checked(context: click.Context, option: click.Parameter, out: Path | None) -> Path | None:
    from textcnn_keras.store import check_destination

    if out:
        check_destination(out := out.expanduser())
    return out


out_option = click.option(
    "--out",
    type=click.Path(path_type=Path),
    callback=_checked,
    help="The model folder. [default: a new one in saved_models/]",
)
table_option = partial(
    click.option,
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a table to this .csv, .tsv, .jsonl, .json, .xlsx or .parquet file.",
)


def check_table_path(out: Path, inputs: Iterable[str]) -> None:
    from textcnn_keras.writers.tables import writer_for

    read = [0 if path == "-" else path for path in inputs]  # the descriptor of standard input
    if out.exists() and any(os.path.exists(r) and os.path.samefile(r, out) for r in read):  # noqa: PTH110, PTH121
        raise InputError(f"--out {out} is the input file. Choose another name.")
    writer_for(out)


@contextmanager
def model_folder(out: Path | None, data: tuple[str, ...], otherwise: str) -> Iterator[Path]:
    """Holds a folder against other commands. Only one that the user names is ever replaced."""
    from filelock import Timeout

    from textcnn_keras.store import MANIFEST, check_destination
    from textcnn_keras.workspace import claimed, interrupted_command

    paths = [Path(path).resolve() for path in data]
    options = sorted(click.get_current_context().params.items())
    data_hash = sha256(ascii(paths or otherwise).encode()).hexdigest()
    command = data_hash + sha256(ascii(options).encode()).hexdigest()
    name = paths[0].name.split(".")[0] if paths else ""
    # TensorFlow takes some characters of a path for a pattern.
    name = re.sub(r"[][*?\\]", "", name).strip("- ") or otherwise

    def is_new(folder: Path) -> bool:
        return not (folder / MANIFEST).exists()

    # This command's interrupted run first. None that holds a model or a run on other data.
    ours = sorted(f for f in SAVED_MODELS.glob("*") if interrupted_command(f) == command)
    numbered = (SAVED_MODELS / (f"{name}-{n}" if n > 1 else name) for n in count(1))
    unused = filter(is_new, chain(ours, numbered))
    defaults = (f for f in unused if (interrupted_command(f) or command).startswith(data_hash))
    for folder in [out] if out else defaults:
        check_destination(folder)
        with ExitStack() as held:
            try:
                held.enter_context(claimed(folder, command))
            except Timeout:
                continue
            if out or is_new(folder):  # the run that held it may have saved just now
                yield folder
                return
    raise InputError(
        f"Another run is training into {out}. Wait for it to end, or choose another --out."
    )
