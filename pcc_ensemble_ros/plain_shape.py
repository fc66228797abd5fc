"""Describes a completed shape that is not read as a truss, such as a benchmark's chair."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from pcc_ensemble_ros.describe import bounding_box
from pcc_ensemble_ros.fruit.stem import pose_of
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.results import Cut, Truss

_OBSERVED = 0.02  # of the shape's longest side


def plain_shape(row: tuple[np.ndarray, ...], crop: Cloud) -> Truss:
    """From points in the input's frame, their uncertainty, and which to keep."""
    completed, uncertainty = (values[row[2]] for values in row[:2])
    measured = crop.take(KDTree(crop.points).query(completed)[1])
    middle, size = bounding_box(completed, np.eye(3))
    pose = pose_of(middle, np.eye(3))
    return Truss(
        cloud=Cloud(completed, measured.painted()),
        observed=np.linalg.norm(completed - measured.points, axis=1) < _OBSERVED * size.max(),
        uncertainty=uncertainty,
        crop=crop,
        fruits=[],
        pose=pose,
        size=size,
        confidence=0.0,
        stem=np.zeros((0, 3)),
        cut=Cut(pose, valid=False),
    )
