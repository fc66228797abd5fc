"""Whether a cloud, in any order, still lies on the rays of a camera's pixels.

Seen from that camera, the points of one column share x / z whatever their depth, and those of
one row share y / z. From any other place they do not, nor do the points of a second view.
"""

from __future__ import annotations

import numpy as np

SAMPLES = 10_000
_SAME_RAY = 0.05  # of the mean gap between sorted tangents
_OTHER_DEPTH = 1e-4  # metres; rounded points of one depth share tangents from anywhere
_LEAST_PAIRS = 0.6  # share of the neighbours at different depths that lie on one ray
_LEAST_POINTS = 0.93  # share that lie on one with a neighbour; the rest may be a second view
_FEWEST_PAIRS = 50


def _share_columns(tangents: np.ndarray, depths: np.ndarray) -> bool:
    order = tangents.argsort()
    at_other_depth = np.abs(np.diff(depths[order])) > _OTHER_DEPTH
    if at_other_depth.sum() < _FEWEST_PAIRS:
        return False
    low, high = np.quantile(tangents, [0.25, 0.75])
    mean_gap = 2 * (high - low) / len(tangents)
    same = np.diff(tangents[order]) < _SAME_RAY * mean_gap
    has_neighbour = same[1:] | same[:-1]
    return same[at_other_depth].mean() > _LEAST_PAIRS and has_neighbour.mean() > _LEAST_POINTS


def on_pixel_rays(points: np.ndarray) -> bool:
    """Of (N, 3) points of the optical frame, which should be a random sample of SAMPLES."""
    x, y, z = points[points[:, 2] > 0].T
    return _share_columns(x / z, z) and _share_columns(y / z, z)
