"""Builds messages of rosbags' classes, which have no defaults of their own."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype

from pcc_ensemble_ros.io.bags import typestore

_ZEROS = {"string": "", "bool": False, "float32": 0.0, "float64": 0.0}


def _zero(description: Any) -> Any:
    node, detail = description
    if node == Nodetype.BASE:
        return _ZEROS.get(detail[0], 0)
    if node == Nodetype.NAME:
        return make_for_bag(detail)
    (element, base), length = detail
    if element != Nodetype.BASE or base[0] == "string":
        return []
    return np.zeros(length if node == Nodetype.ARRAY else 0, base[0])


@cache
def _blank(kind: str) -> tuple[Any, dict[str, Any]]:
    package, *_, name = kind.split("/")
    definition = typestore().get_msgdef(f"{package}/msg/{name}")
    return definition.cls, {field: _zero(spec) for field, spec in definition.fields}


def make_for_bag(kind: str, /, **fields: Any) -> Any:
    cls, defaults = _blank(kind)
    return cls(**defaults | fields)
