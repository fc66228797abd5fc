"""Axes, boxes and poses."""

from __future__ import annotations

import numpy as np

from pcc_ensemble_ros.results import Pose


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
    trace = axes.trace()
    matrix = np.diag([-trace, -trace, -trace, trace])
    matrix[:3, :3] += axes + axes.T
    matrix[3, :3] = (axes - axes.T)[[2, 0, 1], [1, 2, 0]]
    quaternion = np.linalg.eigh(matrix)[1][:, -1]
    return Pose(position, quaternion * np.copysign(1, quaternion[3]))


def bounding_box(points: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middle and size of the box along the columns of `axes`."""
    along = axes.T.astype(np.float32) @ points.T
    low = along.min(1)
    high = along.max(1)
    return axes @ (low + high) / 2, high - low
