"""Writing files so that a failed run leaves the earlier ones as they were, and no new ones."""

import os
import shutil
import signal
import stat
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

TEMPORARY_PREFIX = ".draft-"
# By default these end a process without running any `finally`.
_STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_temporary_folders: set[str] = set()


@contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    """A private folder that is deleted after the block, or when the process is told to stop."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    unhandled = [n for n in _STOPS if in_main_thread and signal.getsignal(n) == signal.SIG_DFL]
    folder = TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=parent)
    try:
        _temporary_folders.add(folder.name)
        for number in unhandled:
            signal.signal(number, _clean_up_and_stop)
        yield Path(folder.name)
    finally:
        folder.cleanup()
        _temporary_folders.discard(folder.name)
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def writing_into(
    folder: Path,
    last: str = "",
    earlier: Mapping[Path, os.stat_result] | None = None,
    beside: Path | None = None,
) -> Iterator[Path]:
    """An empty folder whose files move into `folder` if the block ends well.

    Each takes the mode and group of the file that it replaces. Other files are left alone.

    last: the file whose arrival shows that the others are there.
    earlier: the status of files that are gone by then, under the paths of their successors.
    beside: where to write meanwhile, on the same disk.
    """
    folder.parent.mkdir(parents=True, exist_ok=True)
    with temporary_folder(beside or (folder if folder.exists() else folder.parent)) as private:
        (staged := private / "new").mkdir()
        yield staged
        files = [path for path in staged.rglob("*") if path.is_file()]
        moves = {path: folder / path.relative_to(staged) for path in files}
        for path, target in moves.items():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
            if status := target.stat() if target.exists() else (earlier or {}).get(target):
                _copy_access(status, path)
        if not folder.exists():
            with suppress(OSError):  # another process has just made it
                staged.rename(folder)  # whole, for a server that watches the folder above
                return
        for path in sorted(files, key=lambda path: path.name == last):
            moves[path].parent.mkdir(exist_ok=True)
            path.replace(moves[path])


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if the block ends well."""
    path = path.resolve()
    with writing_into(path.parent) as staged:
        yield staged / path.name


def _copy_access(status: os.stat_result, path: Path) -> None:
    mode = stat.S_IMODE(status.st_mode)
    if status.st_gid != path.stat().st_gid:
        try:
            os.chown(path, -1, status.st_gid)
        except OSError:  # our own group gets no more than it had
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(PermissionError):  # some network disks have no modes
        path.chmod(mode)


def _clean_up_and_stop(number: int, frame: Any) -> None:
    for folder in list(_temporary_folders):
        shutil.rmtree(folder, ignore_errors=True)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process outlives its own signal
