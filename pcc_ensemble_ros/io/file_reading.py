"""The steps of reading that the cloud formats share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import BinaryIO

import numpy as np

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.records import PACKED_COLOURS, SEPARATE_COLOURS, cloud_from_columns
from pcc_ensemble_ros.io.transform import Transform

TEXT_NUMBER = np.dtype(float)  # holds every 32-bit integer and float exactly
_LONGEST_HEADER_LINE = 2**16


def header_words(file: BinaryIO, last: str) -> Iterator[list[str]]:
    """The words of each line, up to the line that starts with `last`, which is in lower case."""
    while (line := file.readline(_LONGEST_HEADER_LINE)).endswith(b"\n"):
        words = line.decode("utf-8-sig", errors="replace").split()
        if words:
            yield words
            if words[0].lower() == last:
                return
    raise InputError("its header does not end: it is cut off, or of another format")


def numbers_as_bytes(lines: Iterable[bytes]) -> bytes:
    """A text body as a binary one whose every field is a `TEXT_NUMBER`."""
    words = chain.from_iterable(map(bytes.split, lines))
    try:
        return np.fromiter(map(float, words), TEXT_NUMBER).tobytes()
    except ValueError as error:
        raise InputError(f"it is damaged or cut off: {str(error)[:100]}") from error


def cut_off(promised: int, found: int, things: str = "points") -> InputError:
    return InputError(f"it is cut off: the header promises {promised} {things} and {found} follow")


def check_end(rest: bytes, is_text: bool) -> None:
    """More data than the header declares means that its counts or fields are wrong."""
    padding = b"" if is_text else b"\0 \r\n"
    if rest.strip(padding):
        raise InputError("it holds more data than its header declares; check the counts and fields")


def _packed_from_text(values: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Writers print a packed colour as an integer, or as the float that has the same bits."""
    if np.isnan(values[np.isfinite(x)]).any():
        raise InputError("some of its packed colours were written as nan; save it as binary")
    values = np.nan_to_num(values, posinf=np.inf, neginf=-np.inf)
    if ((values == np.rint(values)) & (np.abs(values) < 2**32)).all():
        return values.astype(np.int64).astype(np.uint32)
    return values.astype(np.float32)


def cloud_from_file(
    columns: Mapping[str, np.ndarray], is_text: bool, camera: Transform | None = None
) -> Cloud:
    """Field names may be in any case."""
    fields = {name.lower(): column for name, column in columns.items()}
    for channels in SEPARATE_COLOURS:
        missing = [name for name in channels if name not in fields]
        if len(missing) == 1:
            raise InputError(f"of the colour's fields {' '.join(channels)}, it lacks {missing[0]}")
    for name in PACKED_COLOURS:
        if is_text and name in fields and "x" in fields:
            fields[name] = _packed_from_text(fields[name], fields["x"])
    return replace(cloud_from_columns(fields), camera=camera)


def stated_camera(rotation: np.ndarray, position: np.ndarray) -> Transform | None:
    """None for the identity, which writers state when they know no better."""
    if not rotation.any():  # as some leave an orientation that was never set
        rotation = np.eye(3)
    is_rotation = np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-3)
    if not (is_rotation and np.linalg.det(rotation) > 0 and np.isfinite(position).all()):
        raise InputError("the camera's place that it states is not a position and a rotation")
    if np.allclose(rotation, np.eye(3)) and not position.any():
        return None
    return Transform(rotation, position)
