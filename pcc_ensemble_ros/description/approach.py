"""A way for the tool to reach a cut, on which the camera measured nothing."""

from __future__ import annotations

import numpy as np

from pcc_ensemble_ros.description.poses import axes_along

LENGTH = 0.08  # metres
RADIUS = 0.006
_AROUND_STALK = 0.006  # metres off the peduncle's skin, within which points are its own noise
_STRAY_POINTS = 3  # flying pixels that may lie in a free way
# About the peduncle, from the camera's ray. What lies further round is out of sight.
_TURNS = np.radians([0, 20, -20, 40, -40, 60, -60])


def free_approach(
    offsets: np.ndarray, towards_plant: np.ndarray, stalk_radius: float, ray: np.ndarray
) -> np.ndarray | None:
    """The (3,) direction of travel, square to the peduncle and nearest to the camera's `ray`.

    `offsets` (N, 3) are the measured points, from the cut. None if every way is blocked.
    """
    _, sideways, forward = axes_along(towards_plant, ray).T
    ways = np.outer(np.cos(_TURNS), forward) + np.outer(np.sin(_TURNS), sideways)
    short_of_cut = -offsets @ ways.T
    squared_aside = (offsets**2).sum(1, keepdims=True) - short_of_cut**2
    in_reach = (short_of_cut > stalk_radius + _AROUND_STALK) & (short_of_cut < LENGTH)
    is_free = (in_reach & (squared_aside < RADIUS**2)).sum(0) <= _STRAY_POINTS
    return ways[is_free.argmax()] if is_free.any() else None
