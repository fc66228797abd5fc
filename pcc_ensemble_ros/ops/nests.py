"""Tensors or arrays nested in tuples, named tuples and lists. Anything else is left as it is."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor


def leaves(nest: Any) -> list[Any]:
    if isinstance(nest, Tensor | np.ndarray):
        return [nest]
    if isinstance(nest, tuple | list):
        return [leaf for branch in nest for leaf in leaves(branch)]
    return []


def map_leaves(change: Callable[[Any], Any], nest: Any) -> Any:
    """The same nest with each leaf changed, in the order of `leaves`."""
    if isinstance(nest, Tensor | np.ndarray):
        return change(nest)
    if not isinstance(nest, tuple | list):
        return nest
    branches = [map_leaves(change, branch) for branch in nest]
    return nest._make(branches) if hasattr(nest, "_make") else type(nest)(branches)
