"""A tiny scene for warming up. It needs no renderer, which would itself have to compile."""

from __future__ import annotations

import numpy as np

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.cloud import Cloud

_RADIUS = 0.02
_STALK = 0.002  # a radius
_RED = 0.85, 0.12, 0.08
_GREEN = 0.3, 0.5, 0.15


def _balls(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's way across from the nearest ball's middle, and its height on it in radii."""
    across = np.abs(x[..., None] - 2.1 * _RADIUS * np.arange(-1, 2)).min(-1)
    return across, np.sqrt(np.maximum(1 - (across**2 + y**2) / _RADIUS**2, 0))


def practice_cloud(stalks: bool = True) -> Cloud:
    """Three red balls before a grey wall, which with their stalks are a truss."""
    camera = Camera.centred(160, 96, 430.0)
    x, y, wall = camera.unproject(np.full((camera.height, camera.width), 0.5)).transpose(2, 0, 1)
    across, bulge = _balls(x, y)
    ball = bulge > 0
    depth = wall - ball * _RADIUS * (1 + bulge)
    colour = np.where(ball[..., None], (0.4 + 0.6 * bulge[..., None]) * _RED, 0.5)
    if stalks:
        rachis = (np.abs(y + 1.7 * _RADIUS) < _STALK) & (np.abs(x) < 3.5 * _RADIUS)
        pedicels = (across < 0.7 * _STALK) & (np.abs(y + 1.3 * _RADIUS) < 0.4 * _RADIUS)
        sepals = (across < 0.5 * _RADIUS) & (np.abs(y + 0.9 * _RADIUS - across / 2) < _STALK)
        green = rachis | pedicels | sepals
        depth[green] = np.minimum(depth, wall - _RADIUS)[green] - _STALK
        colour[green] = _GREEN
    return camera.cloud(depth, colour)


def practice_labels() -> np.ndarray:
    """The left ball as one truss, and the other two as another."""
    x, _, depth = practice_cloud().points.T
    return (depth < 0.5 - _RADIUS / 2) * np.where(x < -_RADIUS, 1, 2)
