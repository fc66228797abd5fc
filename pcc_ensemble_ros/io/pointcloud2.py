"""The bytes of a sensor_msgs/PointCloud2, read and laid out without importing ROS."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud import Cloud, check_count
from pcc_ensemble_ros.io.records import cloud_from_columns, to_records

_DATATYPES = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    8: "f8",
    9: "i8",
    10: "u8",
}


def read_columns(message: Any) -> dict[str, np.ndarray]:
    """A (height, width) view of each field of anything shaped like a PointCloud2."""
    height, width, step = message.height, message.width, message.point_step
    check_count(height * width)
    data = np.frombuffer(message.data, np.uint8)
    # Drivers that drop invalid points leave the row_step of the full image behind.
    packed = height == 1 or len(data) == height * width * step
    row_step = width * step if packed else message.row_step
    if row_step < width * step:
        raise InputError(f"row_step {row_step} is too small for {width} points of {step} bytes")
    needed = (height - 1) * row_step + width * step
    if len(data) < needed:
        raise InputError(f"{width}x{height} points need {needed} bytes, but data has {len(data)}")
    columns = {}
    for field in message.fields:
        if field.datatype not in _DATATYPES:
            raise InputError(f"the field {field.name!r} has the unknown datatype {field.datatype}")
        dtype = np.dtype((">" if message.is_bigendian else "<") + _DATATYPES[field.datatype])
        if field.offset + dtype.itemsize > step:
            raise InputError(f"the field {field.name!r} ends beyond the point_step of {step}")
        columns[field.name] = np.ndarray(
            (height, width), dtype, data, field.offset, (row_step, step)
        )
    return columns


def decode(message: Any, labels: np.ndarray | None = None) -> Cloud:
    """The measured points of a PointCloud2. `is_dense` is not trusted."""
    if message.width == 0 or message.height == 0:
        return Cloud(np.zeros((0, 3), np.float32))
    return cloud_from_columns(read_columns(message), labels)


def encode(
    points: np.ndarray, colours: np.ndarray, extra: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, list[tuple[str, int, int]]]:
    """Records of x, y, z, rgb and `extra`, with each field's name, offset and datatype."""
    red, green, blue = colours.astype(np.uint32).T
    # Alpha stays 0, or consumers that skip NaN would drop every red point.
    rgb = (red << 16 | green << 8 | blue).view(np.float32)
    records = to_records({**dict(zip("xyz", points.T, strict=True)), "rgb": rgb, **extra})
    codes = {name: code for code, name in _DATATYPES.items()}
    layout = (records.dtype.fields or {}).items()
    return records, [(name, spec[1], codes[spec[0].str[1:]]) for name, spec in layout]
