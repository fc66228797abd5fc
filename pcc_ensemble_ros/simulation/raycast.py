"""Finds the solid that each pixel's ray meets first."""

from __future__ import annotations

import itertools

import numpy as np
from numba import njit

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.simulation.solids import BOX, CYLINDER, SPHERE

Vector = tuple[float, float, float]
_NEAR = 0.05
_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_MISS = (np.inf, (0.0, 0.0, 0.0))


@njit(inline="always")
def _roots(a: float, b: float, c: float) -> tuple[float, float]:
    """Of a t² + 2 b t + c, or infinities."""
    discriminant = b * b - a * c
    if discriminant < 0 or a == 0:
        return np.inf, np.inf
    root = np.sqrt(discriminant)
    return (-b - root) / a, (-b + root) / a


@njit(inline="always")
def _slab(origin: float, direction: float) -> tuple[float, float]:
    step = 1 / (direction + 1e-12)
    return -origin * step - abs(step), -origin * step + abs(step)


@njit(inline="always")
def _meet(shape: int, origin: Vector, direction: Vector) -> tuple[float, Vector]:
    """Where along a ray it meets a unit shape, and the normal there."""
    (ox, oy, oz), (dx, dy, dz) = origin, direction
    a, b, c = dx * dx + dy * dy, ox * dx + oy * dy, ox * ox + oy * oy
    if shape == SPHERE:
        t = _roots(a + dz * dz, b + oz * dz, c + oz * oz - 1)[0]
        return t, (ox + t * dx, oy + t * dy, oz + t * dz)
    if shape == CYLINDER:
        (t, leave), (tz, leave_z) = _roots(a, b, c - 1), _slab(oz, dz)
        if max(t, tz) > min(leave, leave_z):
            return _MISS
        return (t, (ox + t * dx, oy + t * dy, 0.0)) if t > tz else (tz, (0.0, 0.0, 1.0))
    if shape == BOX:
        (tx, leave_x), (ty, leave_y), (tz, leave_z) = _slab(ox, dx), _slab(oy, dy), _slab(oz, dz)
        t = max(tx, ty, tz)
        if t > min(leave_x, leave_y, leave_z):
            return _MISS
        return t, (1.0 * (t == tx), 1.0 * (t == ty), 1.0 * (t == tz))
    # A blade is the trough z = y², cut to a pointed and toothed outline.
    for t in _roots(dy * dy, oy * dy - dz / 2, oy * oy - oz):
        x, y = ox + t * dx, oy + t * dy
        if abs(x) < 1 and abs(y) < (1 - x * x) * (0.8 - 0.25 * x) * (1 + 0.2 * (x * 4 % 1)):
            return t, (0.0, -2 * y, 1.0)
    return _MISS


@njit(inline="always")
def _times(matrix: np.ndarray, x: float, y: float, z: float) -> Vector:
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z,
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z,
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z,
    )


@njit(cache=True, nogil=True, error_model="numpy")
def _cast(
    shapes: np.ndarray,
    centres: np.ndarray,
    inverses: np.ndarray,
    windows: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    depth = np.full((len(rows), len(columns)), np.inf, np.float32)
    owner = np.full(depth.shape, -1, np.int32)
    normals = np.zeros((len(rows), len(columns), 3), np.float32)
    outlines = np.zeros(len(shapes), np.int64)
    for solid in range(len(shapes)):
        inverse, transposed = inverses[solid], inverses[solid].T
        origin = _times(inverse, -centres[solid, 0], -centres[solid, 1], -centres[solid, 2])
        left, top, right, bottom = windows[solid]
        for row in range(top, bottom):
            for column in range(left, right):
                direction = _times(inverse, columns[column], rows[row], 1.0)
                t, (x, y, z) = _meet(shapes[solid], origin, direction)
                outlines[solid] += t < np.inf
                if _NEAR < t < depth[row, column]:
                    depth[row, column], owner[row, column] = t, solid
                    x, y, z = _times(transposed, x, y, z)
                    normals[row, column, 0], normals[row, column, 1] = x, y
                    normals[row, column, 2] = z
    return depth, owner, normals, outlines


def raycast(
    camera: Camera, shapes: np.ndarray, centres: np.ndarray, axes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Per pixel: depth, solid (-1 for none) and unscaled normal. Per solid: its pixel area."""
    corners = centres[:, None] + _CORNERS @ axes.transpose(0, 2, 1)
    pixels = (corners @ camera.matrix.T)[..., :2] / np.maximum(corners[..., 2:], 1e-6)
    size = [camera.width, camera.height] * 2
    windows = np.concatenate([pixels.min(1), pixels.max(1) + 1], axis=1).clip(0, size)
    rays = camera.unproject(np.ones((camera.height, camera.width), np.float32))
    columns, rows = rays[0, :, 0].astype(float), rays[:, 0, 1].astype(float)
    return _cast(shapes, centres, np.linalg.inv(axes), windows.astype(np.int64), columns, rows)
