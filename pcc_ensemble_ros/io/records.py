"""Tables of named point fields, as PCD, PLY and PointCloud2 all hold them."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud import Cloud

SEPARATE_COLOURS = (
    ("red", "green", "blue"),
    ("r", "g", "b"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
    ("rf", "gf", "bf"),  # CloudCompare's, from 0 to 1
)
PACKED_COLOURS = "rgb", "rgba"
FIELD_NAMES = frozenset(["x", "y", "z", *PACKED_COLOURS]).union(*SEPARATE_COLOURS)


def columns_of(records: np.ndarray) -> dict[str, np.ndarray]:
    return {name: records[name] for name in records.dtype.names or ()}


def cloud_from_columns(
    columns: Mapping[str, np.ndarray], labels: np.ndarray | None = None
) -> Cloud:
    missing = [axis for axis in "xyz" if axis not in columns]
    if missing:
        raise InputError(f"no field named {missing[0]}; the fields are: {', '.join(columns)}")
    if columns["x"].dtype.kind != "f":
        raise InputError(f"coordinates must be floats in metres, not {columns['x'].dtype.name}")
    return Cloud.from_arrays(
        np.stack([columns[a] for a in "xyz"], axis=-1), _colours(columns), labels
    )


def _colours(columns: Mapping[str, np.ndarray]) -> np.ndarray | None:
    for names in SEPARATE_COLOURS:
        if all(name in columns for name in names):
            return np.stack([columns[name] for name in names], axis=-1)
    packed = next((columns[name] for name in PACKED_COLOURS if name in columns), None)
    if packed is None:
        return None
    if packed.dtype.itemsize != 4:
        raise InputError(f"a packed colour must have 4 bytes, not {packed.dtype.itemsize}")
    # Read as bits: as a float, an opaque bright red is NaN.
    bits = packed.view(packed.dtype.str[0] + "u4").astype("<u4")
    channels = bits[..., None].view(np.uint8)
    return np.stack([channels[..., 2], channels[..., 1], channels[..., 0]], axis=-1)


def to_records(columns: Mapping[str, np.ndarray]) -> np.ndarray:
    """Equally long columns as packed little-endian records."""
    layout = [(name, column.dtype.newbyteorder("<")) for name, column in columns.items()]
    records = np.empty(len(columns["x"]), layout)
    for name, column in columns.items():
        records[name] = column
    return records
