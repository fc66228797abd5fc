"""The one exception that blames the input rather than the program."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """A cloud, file or setting that cannot be used. The message names the cause."""


def needed(module: str) -> ModuleType:
    """Import an optional package, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f"this needs an optional package: pip install {error.name}") from error
