"""Tells a thin stem that passes in front of a truss from its peduncle, by measured points alone.

Stalknet can take such a stem for the peduncle and the rachis. But a truss ends at its last fruit.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numba import njit

from pcc_ensemble_ros.results import Fruit

# All in metres.
_FIT_LENGTH = 0.025  # each way from the cut, over which the stalk's line is fitted
_FIT_RADIUS = 0.008
_OVERRUN = 0.04  # past the last fruit, over which the stalk is followed
_OVERRUN_RADIUS = 0.01

_STEPS = 8  # into which the overrun is divided
_FILLED_STEPS = 6  # a leaf may hide the rest


@njit(cache=True, nogil=True)
def in_cylinder(
    points: np.ndarray, origin: np.ndarray, axis: np.ndarray, radius: float, ends: tuple[float, ...]
) -> np.ndarray:
    """The offsets from `origin` of those (N, 3) points that lie in it."""
    start, end = ends
    inside = np.empty(len(points), np.bool_)
    for i in range(len(points)):
        x = points[i, 0] - origin[0]
        y = points[i, 1] - origin[1]
        z = points[i, 2] - origin[2]
        along = x * axis[0] + y * axis[1] + z * axis[2]
        squared_across = x * x + y * y + z * z - along * along
        inside[i] = (squared_across < radius * radius) & (start < along) & (along < end)
    return points[np.flatnonzero(inside)] - origin


def warm_up_passing_stem() -> None:
    """Compile now, as a practice frame may have no cut."""
    points = np.zeros((2, 3), np.float32)
    in_cylinder(points, np.ones(3), np.ones(3), _FIT_RADIUS, (0.0, _OVERRUN))


def runs_past_fruit(
    points: np.ndarray, place: np.ndarray, towards_plant: np.ndarray, fruits: Sequence[Fruit]
) -> bool:
    """Whether the stalk at that place goes straight on beyond the truss's last fruit."""
    # The voted direction can be 15 degrees off, which is too much over a truss's length.
    around_cut = -_FIT_LENGTH, _FIT_LENGTH
    stalk = in_cylinder(points, place, towards_plant, _FIT_RADIUS, around_cut)
    line = np.linalg.eigh(np.cov(stalk.T))[1][:, -1] if len(stalk) > 2 else towards_plant
    onwards = line * np.copysign(1, -line @ towards_plant)

    last = max((fruit.center - place) @ onwards + fruit.diameter / 2 for fruit in fruits)
    overrun = last, last + _OVERRUN
    beyond = in_cylinder(points, place, onwards, _OVERRUN_RADIUS, overrun)
    counts, _ = np.histogram(beyond @ onwards, _STEPS, overrun)
    return bool(np.count_nonzero(counts) >= _FILLED_STEPS)
