"""The decorators for Numba kernels."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.extending import register_jitable

_OPTIONS: Any = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use, release the GIL, and keep the machine code for the next process."""
    kernel = numba.njit(function, nogil=True, **_OPTIONS)
    with suppress(RuntimeError):  # neither the install nor the user's cache can be written
        kernel.enable_caching()
    return kernel


def subroutine(function: Callable[..., Any]) -> Any:
    """For a function that allocates nothing, and that only kernels or `native.py` call."""
    return register_jitable(_nrt=False, **_OPTIONS)(function)
