"""Reads the vertices and the camera of a PLY file, and writes vertices."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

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
from pcc_ensemble_ros.io.records import to_records
from pcc_ensemble_ros.io.transform import Transform

_BYTE_ORDERS = {"binary_little_endian": "<", "binary_big_endian": ">"}
# The format's other names for these, such as float32, are also numpy's.
_TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
}
_LIST_ROWS_AT_ONCE = 1024
_CAMERA_POSITION = [f"view_p{axis}" for axis in "xyz"]
# Whatever the names suggest, PCL writes the rows of its camera-to-cloud rotation here.
_CAMERA_ROTATION = [f"{row}_axis{column}" for row in "xyz" for column in "xyz"]


class _Property(NamedTuple):
    name: str
    kind: np.dtype
    length_kind: np.dtype | None = None  # for a list, which starts with its length


class _Element(NamedTuple):
    name: str
    rows: int
    properties: list[_Property]


def _number_type(name: str, encoding: str) -> np.dtype:
    if encoding == "ascii":
        return TEXT_NUMBER
    return np.dtype(_BYTE_ORDERS[encoding] + np.dtype(_TYPES.get(name, name)).char)


def _read_header(file: BinaryIO) -> tuple[str, list[_Element]]:
    encoding = ""
    elements: list[_Element] = []
    for words in header_words(file, "end_header"):
        match words:
            case ["format", encoding, *_]:
                if encoding not in ("ascii", *_BYTE_ORDERS):
                    raise InputError(f"PLY has no format named {encoding}")
            case ["element", name, rows] if rows.isdecimal():
                elements.append(_Element(name, int(rows), []))
            case ["property", "list", length, kind, name] if elements and encoding:
                kinds = _number_type(kind, encoding), _number_type(length, encoding)
                elements[-1].properties.append(_Property(name, *kinds))
            case ["property", kind, name, *_] if elements and encoding:
                elements[-1].properties.append(_Property(name, _number_type(kind, encoding)))
            case ["element" | "property", *_]:
                raise InputError(f"its header line {' '.join(words)!r} is not valid PLY")
    return encoding, elements


def _row_type(element: _Element, body: memoryview) -> np.dtype | None:
    """The layout of the row at the start of `body`, or None if that row is cut off.

    Fields are named by their property's number, as a name may occur twice.
    """
    fields: list[tuple] = []
    size = 0
    for number, (_, kind, length_kind) in enumerate(element.properties):
        if length_kind is None:
            fields.append((f"{number}", kind))
            size += kind.itemsize
            continue
        if size + length_kind.itemsize > len(body):
            return None
        length = int(np.frombuffer(body, length_kind, 1, size)[0])
        fields += [(f"length {number}", length_kind), (f"items {number}", kind, (length,))]
        size += length_kind.itemsize + length * kind.itemsize
    return np.dtype(fields) if size <= len(body) else None


def _leading_rows(row: np.dtype, body: memoryview, most: int) -> np.ndarray:
    """Rows from the start of `body`, for as long as their lists are as long as the first's."""
    lengths = [name for name in row.names or () if name.startswith("length")]
    if lengths:
        most = min(most, _LIST_ROWS_AT_ONCE)
    rows = np.frombuffer(body, row, min(most, len(body) // row.itemsize))
    for name in lengths:
        unlike = np.flatnonzero(rows[name][1:] != rows[name][0])
        if len(unlike):
            rows = rows[: unlike[0] + 1]
    return rows


def _read_element(element: _Element, body: memoryview) -> tuple[dict[str, np.ndarray], memoryview]:
    """Its properties that are not lists, and the rest of `body`."""
    runs = []
    found = 0
    while element.properties and found < element.rows:
        row = _row_type(element, body)
        if row is None:
            things = "points" if element.name == "vertex" else f"rows of {element.name}"
            raise cut_off(element.rows, found, things)
        runs.append(_leading_rows(row, body, element.rows - found))
        found += len(runs[-1])
        body = body[runs[-1].nbytes :]
    columns = {
        name: np.concatenate([np.empty(0, kind), *(run[f"{number}"] for run in runs)])
        for number, (name, kind, length_kind) in enumerate(element.properties)
        if length_kind is None
    }
    return columns, body


def _camera(columns: Mapping[str, np.ndarray]) -> Transform | None:
    names = [*_CAMERA_POSITION, *_CAMERA_ROTATION]
    if any(len(columns.get(name, ())) != 1 for name in names):
        return None
    position = np.array([columns[name][0] for name in _CAMERA_POSITION], float)
    rotation = np.array([columns[name][0] for name in _CAMERA_ROTATION], float)
    return stated_camera(rotation.reshape(3, 3), position)


def read_ply(path: Path) -> Cloud:
    with path.open("rb") as file:
        encoding, elements = _read_header(file)
        check_count(sum(element.rows for element in elements if element.name == "vertex"))
        is_text = encoding == "ascii"
        body = memoryview(numbers_as_bytes(file) if is_text else file.read())
    tables = {}
    for element in elements:
        tables[element.name], body = _read_element(element, body)
    check_end(bytes(body), is_text)
    if "vertex" not in tables:
        raise InputError("its header declares no element named vertex")
    return cloud_from_file(tables["vertex"], is_text, _camera(tables.get("camera", {})))


def ply_bytes(cloud: Cloud, extra: Mapping[str, np.ndarray]) -> bytes:
    """Binary PLY, with `extra` properties for each point."""
    columns = dict(zip("xyz", cloud.points.T, strict=True))
    columns |= zip(("red", "green", "blue"), cloud.painted().T, strict=True)
    columns |= extra
    type_names = {np.dtype(code): name for name, code in _TYPES.items()}
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(cloud)}",
        *(f"property {type_names[column.dtype]} {name}" for name, column in columns.items()),
        "end_header\n",
    ]
    return "\n".join(header).encode() + to_records(columns).tobytes()
