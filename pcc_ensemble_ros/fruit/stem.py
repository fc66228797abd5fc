"""The stem as a line, and where to cut it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pcc_ensemble_ros.ops.spanning_tree import longest_branch
from pcc_ensemble_ros.results import Cut, Pose

_LONGEST_GAP = 0.06  # metres that the line may jump between nodes
_SEEN_PEDUNCLE = 0.8
_LOOSEST_CUT = 0.008  # metres of expected error


class StemNodes(NamedTuple):
    """The accepted nodes of one truss, in metres."""

    centres: np.ndarray
    directions: np.ndarray
    main: np.ndarray
    peduncle: np.ndarray
    visible: np.ndarray
    error: np.ndarray


def axes_along(x: np.ndarray, towards_z: np.ndarray) -> np.ndarray:
    """A rotation whose first column is `x` and whose third leans towards `towards_z`."""
    x = x / np.linalg.norm(x)
    crossed = np.array([[0, -x[2], x[1]], [x[2], 0, -x[0]], [-x[1], x[0], 0]])  # np.cross is slow
    y = towards_z @ crossed
    if np.linalg.norm(y) < 1e-6:
        y = crossed[np.abs(x).argmin()].copy()
    y /= np.linalg.norm(y)
    return np.array([x, y, crossed @ y]).T


def pose_of(position: np.ndarray, axes: np.ndarray) -> Pose:
    """The quaternion is the top eigenvector of this matrix, at a tenth of scipy's cost a call."""
    spin, trace = (axes - axes.T)[[2, 0, 1], [1, 2, 0]], axes.trace()
    matrix = np.diag([-trace, -trace, -trace, trace])
    matrix[:3, :3] += axes + axes.T
    matrix[3, :3] = spin
    quaternion = np.linalg.eigh(matrix)[1][:, -1]
    return Pose(position, quaternion * np.copysign(1, quaternion[3]))


def trace_stem(nodes: StemNodes) -> np.ndarray:
    """(M, 3) from the base to the farthest tip; of a fork, that is the longer arm."""
    main = nodes.main > 0.5
    centres, peduncle = nodes.centres[main], nodes.peduncle[main]
    if len(centres) < 2:
        return np.zeros((0, 3))
    at_base = peduncle > 0.5 if peduncle.max() > 0.5 else np.ones(len(centres), bool)
    heights = centres @ nodes.directions[main][at_base].sum(0)
    gaps = np.linalg.norm(centres[:, None] - centres, axis=-1)
    path = longest_branch(
        gaps.astype(float), int(np.where(at_base, heights, -np.inf).argmax()), _LONGEST_GAP
    )
    return centres[path] if len(path) > 1 else np.zeros((0, 3))


def warm_up_stem() -> None:
    """The practice scene has no stem."""
    longest_branch(np.zeros((1, 1)), 0, _LONGEST_GAP)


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
