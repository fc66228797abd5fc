"""Writes a file whole or not at all, in scratch space that outlasts a killed run only briefly."""

from __future__ import annotations

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

_PREFIX = ".pcc_ensemble_scratch_"
# Its owner holds this file locked, and the system lets go however the owner ends.
_LOCK = ".lock"


def clear_abandoned(parent: Path) -> None:
    """Remove the scratch folders in `parent` that no live process holds."""
    for folder in parent.glob(f"{_PREFIX}*"):
        if folder.is_symlink():
            continue
        with suppress(OSError), (folder / _LOCK).open("a") as lock:  # held, or another user's
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder)


def _new_locked_folder(parent: Path) -> tuple[Path, TextIO]:
    while True:  # until it is locked, another process may clear a new folder
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        with suppress(FileNotFoundError, FileExistsError):
            lock = (folder / _LOCK).open("x")
            with suppress(OSError):  # where there are no locks, nothing is cleared either
                fcntl.flock(lock, fcntl.LOCK_EX)
            if os.fstat(lock.fileno()).st_nlink:
                return folder, lock
            lock.close()


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder in `parent`, removed after the block or, if killed, by the next call."""
    parent.mkdir(parents=True, exist_ok=True)
    clear_abandoned(parent)
    folder, lock = _new_locked_folder(parent)
    try:
        yield folder
    finally:
        lock.close()
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block succeeds."""
    with scratch_folder(path.parent) as folder:
        scratch = folder / f".new.{path.name}"  # hidden from searches for files of its kind
        yield scratch
        scratch.replace(path)
