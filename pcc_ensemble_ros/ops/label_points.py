"""Carries labels from an image back to the points that it was drawn from."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor

from pcc_ensemble_ros.ops.backend import backend
from pcc_ensemble_ros.ops.rasterize import BLOCK, NEAREST_DEPTH, project_block

UNLABELLED = -1


def label_points(
    points: Tensor, projection: Tensor, labels: Tensor, depth: Tensor, tolerance: float
) -> Tensor:
    """(N,) int16: the label of each point's pixel, if it lies within `tolerance` of its depth.

    `projection` is (3, 3); `labels` (int16) and `depth` are (H, W).
    """
    if backend(points) != "cpu":
        return label_points_plain(points, projection, labels, depth, tolerance)
    flat, *images = (t.contiguous().numpy() for t in (points.flatten(), labels, depth))
    return torch.from_numpy(_label(flat, tuple(projection.numpy().flat), *images, tolerance))


def label_points_plain(
    points: Tensor, projection: Tensor, labels: Tensor, depth: Tensor, tolerance: float
) -> Tensor:
    x, y, z = (points[:, None] * projection).sum(-1).unbind(-1)
    u, v = x / z + 0.5, y / z + 0.5
    inside = (u >= 0) & (u < labels.shape[1]) & (v >= 0) & (v < labels.shape[0])
    rows, columns = torch.where(inside, v, 0).long(), torch.where(inside, u, 0).long()
    near = ((z - depth[rows, columns]).abs() < tolerance) & (z > NEAREST_DEPTH)
    return torch.where(inside & near, labels[rows, columns], UNLABELLED)


@njit(cache=True, nogil=True, error_model="numpy")
def _label(
    flat: np.ndarray,
    projection: tuple[Any, ...],
    labels: np.ndarray,
    depth: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    found, half = np.full(len(flat) // 3, UNLABELLED, np.int16), np.float32(0.5)
    # A little short of the far edges, which rounding would otherwise reach.
    bounds = -half, np.float32(labels.shape[1] - 0.501), np.float32(labels.shape[0] - 0.501)
    projected = np.empty((3, BLOCK), np.float32)
    for first in range(0, len(found), BLOCK):
        project_block(flat[3 * first : 3 * (first + BLOCK)], projection, bounds, projected)
        for i in range(min(BLOCK, len(found) - first)):
            if projected[2, i] == 0:
                continue
            row, column = np.uint32(projected[1, i] + half), np.uint32(projected[0, i] + half)
            label = labels[row, column]
            if label != UNLABELLED and abs(projected[2, i] - depth[row, column]) < tolerance:
                found[first + i] = label
    return found
