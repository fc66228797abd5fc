"""Carries labels from an image back to the points that it was drawn from."""

from __future__ import annotations

import numpy as np
import torch
from numba import njit
from torch import Tensor

from pcc_ensemble_ros.ops.backend import backend

UNLABELLED = -1


def label_points(
    points: Tensor, projection: Tensor, labels: Tensor, depth: Tensor, tolerance: float
) -> Tensor:
    """(N,) int16: the label of each point's pixel, if it lies within `tolerance` of its depth.

    `projection` is (3, 3); `labels` (int16) and `depth` are (H, W).
    """
    if backend(points) != "cpu":
        return label_points_plain(points, projection, labels, depth, tolerance)
    arrays = (t.contiguous().numpy() for t in (points, projection, labels, depth))
    return torch.from_numpy(_label(*arrays, tolerance))


def label_points_plain(
    points: Tensor, projection: Tensor, labels: Tensor, depth: Tensor, tolerance: float
) -> Tensor:
    x, y, z = (points[:, None] * projection).sum(-1).unbind(-1)
    u, v = x / z + 0.5, y / z + 0.5
    inside = (u >= 0) & (u < labels.shape[1]) & (v >= 0) & (v < labels.shape[0])
    rows, columns = torch.where(inside, v, 0).long(), torch.where(inside, u, 0).long()
    near = (z - depth[rows, columns]).abs() < tolerance
    return torch.where(inside & near, labels[rows, columns], UNLABELLED)


@njit(cache=True, nogil=True, error_model="numpy")
def _label(
    points: np.ndarray,
    projection: np.ndarray,
    labels: np.ndarray,
    depth: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    found = np.full(len(points), UNLABELLED, np.int16)
    (ux, uy, uz), (vx, vy, vz), (zx, zy, zz) = projection
    half = np.float32(0.5)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        range_ = x * zx + y * zy + z * zz
        u = (x * ux + y * uy + z * uz) / range_ + half
        v = (x * vx + y * vy + z * vz) / range_ + half
        if 0 <= u < labels.shape[1] and 0 <= v < labels.shape[0]:
            row, column = np.uint32(v), np.uint32(u)
            if labels[row, column] != UNLABELLED and abs(range_ - depth[row, column]) < tolerance:
                found[i] = labels[row, column]
    return found
