"""Markdown tables."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    return re.sub(r"([\\|<\[*`])", r"\\\1", " ".join(str(value).split()))


def markdown(rows: Sequence[Mapping[str, object]]) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    body = [[row.get(column, "") for column in columns] for row in rows]
    lines: list[Sequence[object]] = [columns, ["---"] * len(columns), *body]
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)
