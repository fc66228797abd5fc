"""Our own files of pairs, `<split>*.npz`, in metres in a camera's optical frame."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.atomic import replacing

from .pairs import Pairs


def write_arrays(path: Path, pairs: Sequence[Sequence[np.ndarray]], **extra: np.ndarray) -> None:
    """From (partial, complete) pairs. A partial cloud is (N, 3), or (views, N, 3)."""
    partial, complete = (np.stack(side, dtype=np.float32) for side in zip(*pairs, strict=True))
    with replacing(path) as scratch:
        np.savez(scratch, partial=partial, complete=complete, **extra)  # type: ignore[arg-type]


def _read_file(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    try:
        with path.open("rb") as stream, np.load(stream) as file:
            partial, complete = (np.asarray(file[k], np.float32) for k in ("partial", "complete"))
            categories = file.get("categories", np.full(len(complete), "truss"))
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged; delete it and make the data again") from error
    partial = partial[:, None] if partial.ndim == 3 else partial
    if (partial.shape[:1], partial.shape[3:], complete.shape[2:]) != (
        complete.shape[:1],
        (3,),
        (3,),
    ):
        raise InputError(f"{path} must hold as many partial as complete clouds of x, y and z")
    if not (np.isfinite(partial).all() and np.isfinite(complete).all()):
        raise InputError(f"{path} is damaged: some points are not finite")
    return categories, complete, partial


def read_arrays(paths: Sequence[Path]) -> Pairs:
    files = [_read_file(path) for path in paths]
    for path, file in zip(paths, files, strict=True):
        if [a.shape[1:] for a in file] != [a.shape[1:] for a in files[0]]:
            raise InputError(f"{path} holds clouds of another size than {paths[0]}")
    return Pairs(*map(np.concatenate, zip(*files, strict=True)))
