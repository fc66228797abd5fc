"""A tiny scene for warming up. It needs no renderer, which would itself have to compile."""

from __future__ import annotations

import numpy as np

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.cloud import Cloud

_RADIUS = 0.02


def practice_cloud() -> Cloud:
    """Three red balls before a grey wall."""
    camera = Camera.centred(160, 96, 430.0)
    x, y, depth = camera.unproject(np.full((camera.height, camera.width), 0.5)).transpose(2, 0, 1)
    across = np.abs(x[..., None] - 2.1 * _RADIUS * np.arange(-1, 2)).min(-1)
    bulge = np.sqrt(np.maximum(1 - (across**2 + y**2) / _RADIUS**2, 0))
    ball = bulge > 0
    colour = np.where(ball[..., None], (0.4 + 0.6 * bulge[..., None]) * [0.85, 0.12, 0.08], 0.5)
    return camera.cloud(depth - ball * _RADIUS * (1 + bulge), colour)


def practice_labels() -> np.ndarray:
    """The left ball as one truss, and the other two as another."""
    x, _, depth = practice_cloud().points.T
    return (depth < 0.5 - _RADIUS / 2) * np.where(x < -_RADIUS, 1, 2)
