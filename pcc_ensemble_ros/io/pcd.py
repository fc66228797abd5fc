"""Reads the points and the viewpoint of a PCD file."""

from __future__ import annotations

import struct
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud import Cloud, check_count
from pcc_ensemble_ros.io.file_reading import (
    TEXT_NUMBER,
    check_end,
    cloud_from_file,
    cut_off,
    header_words,
    numbers_as_bytes,
    stated_camera,
)
from pcc_ensemble_ros.io.transform import Transform

_Header = dict[str, list[str]]
_COMPRESSED_SIZES = struct.Struct("<II")  # bytes before and after decompression


def _entry(header: _Header, key: str, length: int | None = None) -> list[str]:
    if not header.get(key):
        raise InputError(f"its header has no {key}")
    if length not in (None, len(header[key])):
        raise InputError(f"its header's {key} has {len(header[key])} values, and needs {length}")
    return header[key]


def _point_count(header: _Header) -> int:
    if "POINTS" in header:
        return int(_entry(header, "POINTS")[0])
    return int(_entry(header, "WIDTH")[0]) * int(_entry(header, "HEIGHT")[0])


def _row_type(header: _Header, is_text: bool) -> np.dtype:
    """Fields are left unnamed, as every stretch of padding is called `_`."""
    fields = len(_entry(header, "FIELDS"))
    counts = _entry(header, "COUNT", fields) if "COUNT" in header else ["1"] * fields
    kinds = [TEXT_NUMBER] * fields
    if not is_text:
        stated = zip(_entry(header, "TYPE", fields), _entry(header, "SIZE", fields), strict=True)
        kinds = [np.dtype(f"<{letter.lower()}{size}") for letter, size in stated]
    return np.dtype([("", kind, (int(n),)) for kind, n in zip(kinds, counts, strict=True)])


def _plain_fields(body: bytes, row: np.dtype, points: int, is_text: bool) -> list[np.ndarray]:
    """Point after point. Each field comes back as (points, its COUNT)."""
    if len(body) < points * row.itemsize:
        raise cut_off(points, len(body) // row.itemsize)
    check_end(body[points * row.itemsize :], is_text)
    rows = np.frombuffer(body, row, points)
    return [rows[name] for name in row.names or ()]


def _compressed_fields(body: bytes, row: np.dtype, points: int) -> list[np.ndarray]:
    """Field after field, compressed with LZF."""
    import lzf  # noqa: PLC0415 - the node runs without it

    compressed_size, size = _COMPRESSED_SIZES.unpack_from(body)
    compressed = body[_COMPRESSED_SIZES.size :][:compressed_size]
    if len(compressed) < compressed_size:
        raise cut_off(compressed_size, len(compressed), "bytes")
    if size != points * row.itemsize:
        raise InputError(f"it is damaged: {points} points do not make {size} bytes")
    data = lzf.decompress(compressed, size)
    fields = []
    offset = 0
    for name in row.names or ():
        fields.append(np.frombuffer(data, row[name], points, offset))
        offset += fields[-1].nbytes
    return fields


def _camera(header: _Header) -> Transform | None:
    if "VIEWPOINT" not in header:
        return None
    *position, w, x, y, z = map(float, _entry(header, "VIEWPOINT", 7))
    rotation = Rotation.from_quat([x, y, z, w]).as_matrix() if any([x, y, z]) else np.eye(3)
    return stated_camera(rotation, np.array(position))


def read_pcd(path: Path) -> Cloud:
    with path.open("rb") as file:
        header = {key.upper(): values for key, *values in header_words(file, "data")}
        points = _point_count(header)
        check_count(points)
        encoding = _entry(header, "DATA")[0].lower()
        if encoding not in ("ascii", "binary", "binary_compressed"):
            raise InputError(f"PCD has no form of DATA named {encoding}")
        is_text = encoding == "ascii"
        body = numbers_as_bytes(file) if is_text else file.read()
    row = _row_type(header, is_text)
    if encoding == "binary_compressed" and points:
        fields = _compressed_fields(body, row, points)
    else:
        fields = _plain_fields(body, row, points, is_text)
    named = zip(header["FIELDS"], fields, strict=True)
    columns = {name: field[:, 0] for name, field in named if field.shape[1] == 1}
    return cloud_from_file(columns, is_text, _camera(header))
