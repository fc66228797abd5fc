"""Clouds as rows of text: XYZ, PTS and CSV."""

from __future__ import annotations

import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud import MOST_POINTS, Cloud, check_count
from pcc_ensemble_ros.io.records import cloud_from_columns

_LONGEST_HEADER = 50  # lines
_COLOURED = {6: "x y z r g b", 7: "x y z intensity r g b", 9: "x y z r g b nx ny nz"}


class _Layout(NamedTuple):
    skipped: int  # lines before the first point
    separator: str | None
    names: list[str]
    promised: int | None  # the count with which a PTS file opens


def _separator(line: str) -> str | None:
    if ";" in line:
        return ";"
    # Between spaces or tabs, a comma inside a number is its decimal mark.
    return "," if "," in line and (len(line.split()) < 3 or re.search(r",\s|\s,", line)) else None


def _cells(line: str, separator: str | None) -> list[str]:
    return [cell.strip().strip('"') for cell in line.strip().rstrip(",;").split(separator)]


def _is_point(cells: list[str]) -> bool:
    try:
        return len([float(cell.replace(",", ".")) for cell in cells[:3]]) == 3
    except ValueError:
        return False


def _layout(lines: list[str]) -> _Layout:
    for index, line in enumerate(lines):
        title = re.sub(r"\(.*?\)|\[.*?\]", "", line.lstrip("#/ ")).lower()
        names, skipped = _cells(title, separator := _separator(title)), index + 1
        if not {"x", "y", "z"} <= set(names):
            if not _is_point(cells := _cells(line, separator := _separator(line))):
                continue
            if len(cells) not in (3, 4, *_COLOURED):
                raise InputError(
                    f"its {len(cells)} columns need a header line, such as x y z r g b"
                )
            names, skipped = _COLOURED.get(len(cells), "x y z").split(), index
        elif line.startswith(("#", "//")) and (rows := list(filter(_has_values, lines[skipped:]))):
            separator = _separator(rows[0])  # a comment may list them in its own way
        if any(map(_has_values, lines[skipped:])):
            return _Layout(
                skipped, separator, names, int(lines[0]) if lines[0].strip().isdecimal() else None
            )
    raise InputError("it holds no rows of x, y and z")


def _has_values(line: str) -> bool:
    return bool(line.strip(" \t\r\n,;")) and not line.startswith("#")


def read_text_cloud(path: Path) -> Cloud:
    with path.open(encoding="utf-8-sig") as file:
        layout = _layout(start := list(islice(file, _LONGEST_HEADER)))
        check_count(layout.promised or 0)
        if path.stat().st_size > MOST_POINTS * len(start[layout.skipped]) // 2:
            check_count(len(start) - layout.skipped + sum(1 for _ in file))
        file.seek(0)
        rows = filter(_has_values, islice(file, layout.skipped, None))
        decimal_commas = layout.separator != "," and any(
            "," in line for line in start[layout.skipped :]
        )
        lines = (line.replace(",", ".") for line in rows) if decimal_commas else rows
        wanted = {
            n: i
            for i, n in enumerate(layout.names)
            if n in ("x", "y", "z", "r", "g", "b", "red", "green", "blue")
        }
        table = np.loadtxt(
            lines, np.float32, delimiter=layout.separator,
            usecols=list(wanted.values()), ndmin=2, quotechar='"',
        )  # fmt: skip
    if layout.promised not in (None, len(table)):
        raise InputError(
            f"it is cut off: the header promises {layout.promised} points and {len(table)} follow"
        )
    columns = dict(zip(wanted, table.T, strict=True))
    if table.shape[1] > 3 and np.allclose(np.linalg.norm(table[:1000, 3:6], axis=1), 1, atol=1e-2):
        columns = {axis: columns[axis] for axis in "xyz"}  # normals, where colours usually are
    return cloud_from_columns(columns)
