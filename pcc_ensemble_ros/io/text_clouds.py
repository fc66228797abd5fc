"""Clouds as rows of text: XYZ, PTS, CSV and the like."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud import MOST_POINTS, Cloud, check_count
from pcc_ensemble_ros.io.file_reading import cloud_from_file, cut_off
from pcc_ensemble_ros.io.records import FIELD_NAMES
from pcc_ensemble_ros.io.unnamed_columns import name_columns

_LONGEST_HEADER = 50  # lines
_LINES_AT_ONCE = 2000
_SHORTEST_ROW = len("0 0 0\n")
_COMMENT = "#", "//"
_UNIT = re.compile(r" *(\(.*?\)|\[.*?\])")


class _Layout(NamedTuple):
    skipped: int  # lines before the first point
    separator: str | None  # None for spaces and tabs
    width: int
    names: list[str]  # empty if no line names x, y and z
    wanted: list[int]  # the columns to read
    promised: int | None  # the count that PTS and CloudCompare put before the points


def _separator(row: str, names: Sequence[str] = ()) -> str | None:
    if names and row.count("\t") == len(names) - 1:  # then two tabs have an empty cell between
        return "\t"
    if ";" in row:
        return ";"
    # Between spaces or tabs, a comma inside a number is its decimal mark.
    return "," if "," in row and (len(row.split()) < 3 or re.search(r",\s|\s,", row)) else None


def _cells(line: str, separator: str | None) -> list[str]:
    if '"' not in line:
        return line.split(separator)
    return next(csv.reader([line.strip("\n ")], delimiter=separator or " ", skipinitialspace=True))


def _filled_cells(line: str, separator: str | None) -> list[str]:
    """Without the empty ones that a separator at the line's end leaves."""
    cells = [cell.strip() for cell in _cells(line, separator)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _number(cell: str) -> float:
    """An empty cell is a missing measurement, as pandas and spreadsheets write it."""
    return float(cell.strip().replace(",", ".") or "nan")


def _has_values(line: str) -> bool:
    return bool(line.strip(' \t\n,;"')) and not line.lstrip().startswith(_COMMENT)


def _is_point(line: str) -> bool:
    cells = _filled_cells(line, _separator(line))
    try:
        return _has_values(line) and len([_number(cell) for cell in cells[:3]]) == 3
    except ValueError:
        return False


def _is_numbering(names: list[str]) -> bool:
    """pandas numbers the columns that were given no names."""
    numbers = names[1:] if names[:1] == [""] else names
    return len(numbers) > 3 and numbers == [str(number) for number in range(len(numbers))]


def _names(line: str) -> list[str]:
    """The columns' names, if this line gives them. pandas leaves its index's name empty."""
    title = _UNIT.sub("", line.lstrip("#/% ")).lower()
    for separator in ";", ",", "\t", None:
        names = _filled_cells(title, separator)
        if {"x", "y", "z"} <= set(names) or _is_numbering(names):
            return names
    return []


def _promised(lines: Iterable[str]) -> int | None:
    counts = (line.strip(" \t\n,;") for line in lines)
    return next((int(count) for count in counts if count.isdecimal()), None)


def _layout(lines: list[str]) -> _Layout:
    names: list[str] = []
    for index, line in enumerate(lines):
        if stated := _names(line):
            names = stated
            continue
        separator = _separator(line, names)
        width = len(_filled_cells(line, separator))
        if not (_is_point(line) or (names and _has_values(line) and width > 1)):
            continue
        promised = _promised(lines[:index])
        if "x" in names:
            wanted = [column for column, name in enumerate(names) if name in FIELD_NAMES]
            return _Layout(index, separator, len(names), names, wanted, promised)
        width = len(names) or width
        wanted = [column for column in range(width) if not names or names[column]]
        return _Layout(index, separator, width, [], wanted, promised)
    raise InputError("it holds no rows of x, y and z in UTF-8 text")


def _check_width(cells: list[str], width: int, number: int) -> None:
    if len(cells) < width:
        raise InputError(
            f"line {number} has {len(cells)} of {width} columns; it is cut off, or the header "
            "names too many"
        )
    if any(cell.strip() for cell in cells[width:]):
        raise InputError(
            f"line {number} has more than {width} columns; name each one in a header line"
        )


def _read_rows(lines: list[str], first: int, layout: _Layout) -> np.ndarray:
    """(points, wanted columns) of some lines, of which the first has the number `first`."""
    if _has_values(lines[0]):
        # numpy is several times faster, but takes only full rows of plain numbers.
        with suppress(ValueError):
            table = np.loadtxt(lines, delimiter=layout.separator, comments=None, ndmin=2)
            if table.shape[1] == layout.width:
                return table[:, layout.wanted]
    rows = []
    for number, line in enumerate(lines, first):
        if not _has_values(line):
            continue
        cells = _cells(line, layout.separator)
        _check_width(cells, layout.width, number)
        try:
            rows.append([_number(cells[column]) for column in layout.wanted])
        except ValueError as error:
            raise InputError(f"line {number} is not a point: {str(error)[:100]}") from error
    return np.reshape(rows, (-1, len(layout.wanted)))


def _read_table(file: Iterable[str], layout: _Layout) -> np.ndarray:
    remaining = islice(file, layout.skipped, None)
    parts = []
    first = layout.skipped + 1
    while lines := list(islice(remaining, _LINES_AT_ONCE)):
        parts.append(_read_rows(lines, first, layout))
        first += len(lines)
    return np.concatenate(parts)


def read_text_cloud(path: Path) -> Cloud:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        layout = _layout(list(islice(file, _LONGEST_HEADER)))
        check_count(layout.promised or 0)
        if path.stat().st_size > MOST_POINTS * _SHORTEST_ROW:
            file.seek(0)
            check_count(sum(1 for _ in file) - layout.skipped)
        file.seek(0)
        table = _read_table(file, layout)
    if layout.promised is not None and len(table) < layout.promised:
        raise cut_off(layout.promised, len(table))
    if not layout.names:
        return cloud_from_file(name_columns(table, path.suffix.lower() == ".pts"), is_text=True)
    names = [layout.names[column] for column in layout.wanted]
    if len(set(names)) < len(names):
        raise InputError(f"its header line names a column twice: {' '.join(names)}")
    return cloud_from_file(dict(zip(names, table.T, strict=True)), is_text=True)
