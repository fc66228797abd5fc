"""Reads PCD, PLY, NPY and text clouds, and writes PLY."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud import Cloud, check_count
from pcc_ensemble_ros.io.records import cloud_from_columns, columns_of, to_records
from pcc_ensemble_ros.io.text_clouds import read_text_cloud

_LONGEST_HEADER = 2**16
_COLOURS = "red", "green", "blue"
_PLY_TYPES = {"f4": "float", "u1": "uchar"}


def _expect(found: int, promised: int) -> None:
    if found != promised:
        raise InputError(f"it is cut off: the header promises {promised} points and {found} follow")


def _check_header(path: Path, pattern: bytes) -> None:
    with path.open("rb") as file:
        for claim in re.findall(pattern, file.read(_LONGEST_HEADER), re.MULTILINE):
            check_count(int(claim))


def _read_pcd(path: Path) -> Cloud:
    from pypcd4 import PointCloud  # noqa: PLC0415 - the node runs without the file readers

    _check_header(path, rb"^(?:POINTS|WIDTH)\s+(\d+)")
    file = PointCloud.from_path(path)
    records = np.atleast_1d(file.pc_data)
    _expect(len(records), file.metadata.points)
    return cloud_from_columns(columns_of(records))


def _read_ply(path: Path) -> Cloud:
    from trimesh.exchange.ply import load_ply  # noqa: PLC0415

    _check_header(path, rb"^element\s+vertex\s+(\d+)")
    with path.open("rb") as file:
        vertices = load_ply(file, skip_materials=True)["metadata"]["_ply_raw"]["vertex"]
    if not vertices["length"]:
        return Cloud(np.zeros((0, 3), np.float32))
    data = vertices["data"]
    columns = {name: np.ravel(data[name]) for name in vertices["properties"]}
    _expect(min(map(len, columns.values())), vertices["length"])
    if any(column.dtype == object for column in columns.values()):
        raise InputError("it is damaged or cut off: its rows differ in length")
    return cloud_from_columns(columns)


def _read_npy(path: Path) -> Cloud:
    array = np.lib.format.open_memmap(path, "r")
    check_count(array.size // (1 if array.dtype.names else max((*array.shape[-1:], 1))))
    if array.dtype.names:
        return cloud_from_columns(columns_of(array))
    if array.ndim < 2 or array.shape[-1] not in (3, 6):
        raise InputError(
            f"rows must be x y z or x y z red green blue, but its shape is {array.shape}"
        )
    return Cloud.from_arrays(array[..., :3], array[..., 3:] if array.shape[-1] == 6 else None)


_READERS = {".pcd": _read_pcd, ".ply": _read_ply, ".npy": _read_npy}
_READERS |= dict.fromkeys([".xyz", ".xyzrgb", ".pts", ".csv"], read_text_cloud)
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
    except (InputError, ImportError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except MemoryError as error:
        raise InputError(f"cannot read {path}: it does not fit in memory") from error
    except Exception as error:  # the libraries raise whatever their parsing trips over
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"cannot read {path}: it is damaged or cut off ({cause})") from error


def write_ply(path: Path, cloud: Cloud, extra: Mapping[str, np.ndarray]) -> None:
    """Binary PLY with float32 or uint8 `extra` properties."""
    columns = dict(zip("xyz", cloud.points.T, strict=True))
    columns |= zip(_COLOURS, cloud.painted().T, strict=True)
    columns |= extra
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(cloud)}",
        *(f"property {_PLY_TYPES[c.dtype.str[1:]]} {name}" for name, c in columns.items()),
        "end_header\n",
    ]
    path.write_bytes("\n".join(header).encode() + to_records(columns).tobytes())
