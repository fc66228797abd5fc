"""Tells a thin stem that passes in front of a truss from its peduncle, by measured points alone.

Stalknet can take such a stem for the peduncle and the rachis. But a truss ends at its last fruit.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from pcc_ensemble_ros.results import Fruit, Pose

# All in metres.
_SIDEWAYS = 0.08  # points farther to the side of the cut are not looked at
_FIT_LENGTH = 0.025  # each way from the cut, over which the stalk's line is fitted
_FIT_RADIUS = 0.008
_OVERRUN = 0.04  # past the last fruit, over which the stalk is followed
_OVERRUN_RADIUS = 0.01

_STEPS = 8  # into which the overrun is divided
_FILLED_STEPS = 6  # a leaf may hide the rest


def _in_cylinder(
    offsets: np.ndarray, axis: np.ndarray, radius: float, start: float, end: float
) -> np.ndarray:
    along = offsets @ axis
    across = np.linalg.norm(offsets - np.outer(along, axis), axis=1)
    return offsets[(along > start) & (along < end) & (across < radius)]


def runs_past_fruit(points: np.ndarray, cut: Pose, fruits: Sequence[Fruit]) -> bool:
    """Whether the stalk at the cut goes straight on beyond the truss's last fruit."""
    towards_plant, sideways, _ = Rotation.from_quat(cut.orientation).as_matrix().T
    to_side = points @ sideways.astype(points.dtype) - float(cut.position @ sideways)
    offsets = points[np.abs(to_side) < _SIDEWAYS] - cut.position

    # The voted direction can be 15 degrees off, which is too much over a truss's length.
    stalk = _in_cylinder(offsets, towards_plant, _FIT_RADIUS, -_FIT_LENGTH, _FIT_LENGTH)
    line = np.linalg.eigh(np.cov(stalk.T))[1][:, -1] if len(stalk) > 2 else towards_plant
    onwards = -line if line @ towards_plant > 0 else line

    last = max((fruit.center - cut.position) @ onwards + fruit.diameter / 2 for fruit in fruits)
    overrun = last, last + _OVERRUN
    beyond = _in_cylinder(offsets, onwards, _OVERRUN_RADIUS, *overrun)
    counts, _ = np.histogram(beyond @ onwards, _STEPS, overrun)
    return bool(np.count_nonzero(counts) >= _FILLED_STEPS)
