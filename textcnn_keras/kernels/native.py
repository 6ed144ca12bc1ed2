"""Runs a kernel from saved machine code, so that a process that predicts never imports Numba.

Importing Numba takes longer, and more memory, than loading a model. The code is compiled by
`entry_point.py` once for each machine, and loaded by llvmlite, as Numba's own cache is.
"""

import ctypes
import os
import sys
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from textcnn_keras.version import VERSION

PACKAGE = Path(__file__).parents[1]
SYMBOL = "entry_point"
_loading = threading.Lock()  # or each thread would compile the same kernel

type ArrayTypes = tuple[tuple[str, int], ...]  # each argument's dtype and number of dimensions
type Kernel = Callable[[tuple[np.ndarray, ...]], int]


def kernel(name: str) -> Kernel:
    """The `subroutine` of this name, which takes C-contiguous arrays and returns an integer.

    Its arguments come in one tuple. The first call fixes their types, and later calls are not
    checked. It runs without the GIL.
    """
    function = None

    def call(arrays: tuple[np.ndarray, ...]) -> int:
        nonlocal function
        if function is None:
            with _loading:
                function = _load(name, tuple((a.dtype.name, a.ndim) for a in arrays))
        return function(arrays)

    return call


def thread_count() -> int:
    """How many threads should run kernels at once: as many as Numba would use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("NUMBA_NUM_THREADS", "")
    return max(int(limit) if limit.isdecimal() else cores or 1, 1)


@cache
def _load(name: str, array_types: ArrayTypes) -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    cpu, features = llvm.get_host_cpu_name(), ""
    with suppress(RuntimeError):  # not every system tells
        features = llvm.get_host_cpu_features().flatten()
    machine = target.create_target_machine(cpu, features, opt=3, jit=True)

    origin = array_types, VERSION, _sources(), sys.version, llvm.llvm_version_info, cpu, features
    file = f"{name}-{sha256(repr(origin).encode()).hexdigest()[:16]}.o.z"
    if not (code := _read(file)):
        from textcnn_keras.kernels.entry_point import machine_code

        code, stands_alone = machine_code(name, array_types, machine)
        if stands_alone:
            _write(file, code)

    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    function: Any = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.py_object)(
        engine.get_function_address(SYMBOL)
    )
    function.engine = engine  # which owns the code's memory
    return function


@cache
def _sources() -> int:
    paths = sorted([*PACKAGE.glob("kernels/*.py"), *PACKAGE.glob("text/*.py")])
    return zlib.crc32(b"".join(map(Path.read_bytes, paths)))


def _cache_folders() -> Iterator[Path]:
    """Where Numba keeps its own kernels."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen)
        return
    yield PACKAGE / "kernels" / "__pycache__"
    from platformdirs import user_cache_path

    with suppress(RuntimeError):  # a container's user may have no home
        yield user_cache_path("textcnn_keras") / "kernels"


def _read(file: str) -> bytes | None:
    for folder in _cache_folders():
        with suppress(OSError, zlib.error):  # zlib's checksum keeps damaged code from running
            return zlib.decompress((folder / file).read_bytes())
    return None


def _write(file: str, code: bytes) -> None:
    for folder in _cache_folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / file).write_bytes(zlib.compress(code))  # half a file fails its checksum
            return
