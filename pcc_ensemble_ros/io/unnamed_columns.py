"""Works out which columns of a table without a header line hold the colour."""

from __future__ import annotations

import numpy as np

from pcc_ensemble_ros.errors import InputError

# x y z, then perhaps one number, a colour and a normal. Others, such as u v x y z, need names.
_WIDTHS = 3, 4, 6, 7, 9, 10
_PTS_COLOUR = 4  # that format puts an intensity first
_FEWEST_COUNTED_ROWS = 4
_UNIT_TOLERANCE = 0.02  # normals are often written to two decimals


def _needs_header(width: int, why: str) -> InputError:
    return InputError(f"its {width} columns need a header line, such as x y z r g b: {why}")


def _is_whole(column: np.ndarray) -> bool:
    return bool((column == np.rint(column)).all())


def _counts_rows(column: np.ndarray) -> bool:
    rises = (np.diff(column) > 0).all()
    return bool(len(column) >= _FEWEST_COUNTED_ROWS and rises and _is_whole(column))


def _is_normal(triple: np.ndarray) -> bool:
    lengths = np.linalg.norm(triple, axis=1)
    estimated = lengths[lengths > 0]  # the others are zero or NaN
    return bool(len(estimated) and np.allclose(estimated, 1, atol=_UNIT_TOLERANCE))


def _white(column: np.ndarray) -> int | None:
    """The top of the scale on which this could be a colour's channel."""
    if not column.min() >= 0:
        return None
    scales = (255, 65535) if _is_whole(column) else (1, 255)
    return next((white for white in scales if column.max() <= white), None)


def _colour_starts(table: np.ndarray) -> list[int]:
    """Each column at which a colour may start. Refuses columns that make no sense at all."""
    width = table.shape[1]
    starts = range(3, width - 2)
    normals = [start for start in starts if _is_normal(table[:, start : start + 3])]
    whites = [_white(column) for column in table.T]
    varies = np.ptp(table, axis=0) > 0
    possible = []
    for start in starts:
        channels = range(start, start + 3)
        overlaps_normal = any(abs(start - normal) < 3 for normal in normals)
        one_scale = len({whites[channel] for channel in channels if varies[channel]}) <= 1
        if one_scale and not overlaps_normal and all(whites[channel] for channel in channels):
            possible.append(start)
    if starts and not possible and not normals:
        raise _needs_header(width, "no three of them are a colour or a normal")
    # A constant beside three columns that vary is an alpha, a label or an unused intensity.
    return [start for start in possible if varies[start : start + 3].all()] or possible


def name_columns(table: np.ndarray, is_pts: bool) -> dict[str, np.ndarray]:
    """x, y, z and perhaps r, g, b of a (points, columns) table."""
    width = table.shape[1]
    if width not in _WIDTHS:
        raise _needs_header(width, "their order is not known")
    if width % 3 and _counts_rows(table[:, 0]):
        raise _needs_header(width, "the first may be x or the row's number")
    columns = dict(zip("xyz", table.T, strict=False))
    measured = table[np.isfinite(table[:, :3]).all(axis=1)]
    starts = _colour_starts(measured) if len(measured) else []
    if is_pts and _PTS_COLOUR in starts:
        starts = [_PTS_COLOUR]
    if len(starts) > 1:
        places = " or ".join(str(start + 1) for start in starts)
        raise _needs_header(width, f"the colour may start at column {places}")
    if starts:
        columns |= zip("rgb", table.T[starts[0] :], strict=False)
    return columns
