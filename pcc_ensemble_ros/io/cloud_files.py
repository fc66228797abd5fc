"""Reads PCD, PLY, NPY and text clouds, and writes PLY."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud import Cloud, check_count
from pcc_ensemble_ros.io.file_reading import cloud_from_file
from pcc_ensemble_ros.io.pcd import read_pcd
from pcc_ensemble_ros.io.ply import ply_bytes, read_ply
from pcc_ensemble_ros.io.records import columns_of
from pcc_ensemble_ros.io.text_clouds import read_text_cloud


def _read_npy(path: Path) -> Cloud:
    array = np.lib.format.open_memmap(path, "r")
    check_count(array.size // (1 if array.dtype.names else max((*array.shape[-1:], 1))))
    if array.dtype.names:
        return cloud_from_file(columns_of(array), is_text=False)
    if array.ndim < 2 or array.shape[-1] not in (3, 6):
        raise InputError(
            f"rows must be x y z or x y z red green blue, but its shape is {array.shape}"
        )
    return Cloud.from_arrays(array[..., :3], array[..., 3:] if array.shape[-1] == 6 else None)


_TEXT_SUFFIXES = ".xyz", ".xyzrgb", ".pts", ".csv", ".tsv", ".txt", ".asc"
_READERS = {".pcd": read_pcd, ".ply": read_ply, ".npy": _read_npy}
_READERS |= dict.fromkeys(_TEXT_SUFFIXES, read_text_cloud)
CLOUD_SUFFIXES = tuple(_READERS)


def read_cloud(path: Path | str) -> Cloud:
    path = Path(path)
    if path.suffix.lower() not in _READERS:
        raise InputError(f"cannot read {path}: a cloud file ends in {', '.join(_READERS)}")
    try:
        if not path.stat().st_size:
            raise InputError("it is empty")
        return _READERS[path.suffix.lower()](path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except MemoryError as error:
        raise InputError(f"cannot read {path}: it does not fit in memory") from error
    except Exception as error:  # numpy and the decompressor raise whatever they trip over
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"cannot read {path}: it is damaged or cut off ({cause})") from error


def write_ply(path: Path, cloud: Cloud, extra: Mapping[str, np.ndarray]) -> None:
    path.write_bytes(ply_bytes(cloud, extra))
