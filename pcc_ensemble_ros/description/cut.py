"""Where to cut."""

from __future__ import annotations

import numpy as np

from pcc_ensemble_ros.description.poses import axes_along, pose_of
from pcc_ensemble_ros.description.stem import StemNodes
from pcc_ensemble_ros.results import Cut, Pose

_SEEN_PEDUNCLE = 0.8
_LOOSEST_CUT = 0.008  # metres of expected error


def find_cut(nodes: StemNodes, ray: np.ndarray, guess: Pose) -> Cut:
    """The middle of the peduncle's visible stretch, approached along the camera's `ray`."""
    seen = (np.minimum(nodes.peduncle, nodes.visible) > _SEEN_PEDUNCLE) & (
        nodes.error < _LOOSEST_CUT
    )
    if seen.sum() < 2:  # a single node is as often the stub at the tip
        return Cut(guess, valid=False)
    centres = nodes.centres[seen]
    middle = np.average(centres, 0, 1 / (1.02 - nodes.peduncle[seen]))
    chosen = np.linalg.norm(centres - middle, axis=1).argmin()
    axes = axes_along(nodes.directions[seen][chosen], ray)
    return Cut(pose_of(centres[chosen], axes), valid=True)
