"""The error for anything that the user can put right."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """Bad data, settings or paths. The message gives the cause and the remedy."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs the '{extra}' extra ({error.name} is not installed). "
            f'In the project\'s folder, run: pip install ".[{extra}]"'
        ) from error
