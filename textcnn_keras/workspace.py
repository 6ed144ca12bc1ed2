"""The hidden folder in a model folder, which holds locks and the checkpoints of unfinished runs."""

import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from textcnn_keras.atomic import TEMPORARY_PREFIX
from textcnn_keras.errors import InputError

WORKSPACE = ".textcnn"
HASH = "[0-9a-f]" * 32
CHECKPOINT_NAME = "checkpoint-{}.npz"
CHECKPOINT = CHECKPOINT_NAME.format(HASH)
COMMAND, COMMAND_LOCK = "command", "command.lock"
_claimed: set[Path] = set()  # the model folders that this process is training into


def in_use(checkpoints: Path | None) -> AbstractContextManager[Any]:
    """Keeps `remove_abandoned` away. It is a lock, so that it ends with the process."""
    if checkpoints and checkpoints.name == WORKSPACE:
        return FileLock(checkpoints / f"run-{os.urandom(16).hex()}.lock", thread_local=False)
    return nullcontext()


@contextmanager
def claimed(model_folder: Path, command: str) -> Iterator[None]:
    """Keeps other commands from training into a folder. Raises `Timeout` if one is doing so.

    If the run leaves checkpoints, `interrupted_command` tells whose they are.
    """
    workspace = model_folder / WORKSPACE
    made = [folder for folder in (workspace, *workspace.parents) if not folder.exists()]
    lock, owner = workspace / COMMAND_LOCK, workspace / COMMAND
    try:
        with FileLock(lock, timeout=0):
            try:
                owner.write_text(command)
                _claimed.add(model_folder.resolve())
                yield
            finally:
                _claimed.discard(model_folder.resolve())
                if not interrupted_command(model_folder):
                    with suppress(OSError):
                        owner.unlink()
                        lock.unlink()
    finally:
        with suppress(OSError):  # only empty folders go
            for folder in made:
                folder.rmdir()


def check_unclaimed(model_folder: Path) -> None:
    """Refuse to save a model that another process's command would replace when it ends."""
    lock = model_folder / WORKSPACE / COMMAND_LOCK
    if lock.exists() and model_folder.resolve() not in _claimed:
        try:
            with FileLock(lock, timeout=0):
                pass
        except Timeout:
            raise InputError(
                f"Another run is training into {model_folder}. Nothing was changed. "
                "Wait for it to end, or choose another folder."
            ) from None


def interrupted_command(model_folder: Path) -> str:
    """What `claimed` was given by the run whose checkpoints are in a folder, if there are any."""
    workspace = model_folder / WORKSPACE
    with suppress(OSError):
        if any(workspace.glob(CHECKPOINT)):
            return (workspace / COMMAND).read_text()
    return ""


def remove_abandoned(model_folder: Path) -> None:
    """Delete what earlier runs left in a model's folder, unless some run is still going there."""
    workspace = model_folder / WORKSPACE
    # Listed first, so that nothing written by a run that starts meanwhile is among them.
    files, folders = list(workspace.glob(CHECKPOINT)), list(workspace.glob(f"{TEMPORARY_PREFIX}*"))
    for path in workspace.glob(f"run-{HASH}.lock"):
        try:
            with FileLock(path, timeout=0):
                files.append(path)
        except Timeout:
            return
    with suppress(OSError):  # another user's leftovers may have to stay
        for path in files:
            path.unlink(missing_ok=True)
    for path in folders:
        shutil.rmtree(path, ignore_errors=True)
