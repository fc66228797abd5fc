"""Finds the solid that each pixel's ray meets first."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np
from numba import njit

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.simulation.culling import bound_solids
from pcc_ensemble_ros.simulation.solids import BLADE, BOX, CYLINDER, ROUND_LEAF, SPHERE

Vector = tuple[float, float, float]
_NEAR = 0.05
_CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
_ARCH = 0.8  # a leaflet's curvature along its midrib, over that across it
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
def _on_leaflet(shape: int, x: float, y: float) -> bool:
    if x * x + y * y > 1:
        return False
    if shape == ROUND_LEAF:
        return True
    tooth = x * 2.6 - 0.9 * abs(y) + (3.4 if y > 0 else 3.0)
    return abs(y) < (1 - x * x) * (0.72 - 0.3 * x) * (0.9 + 0.42 * (tooth - np.floor(tooth)))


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
    if shape != BLADE:
        # A leaflet is cut from the bowl z = y² + _ARCH x².
        a = dy * dy + _ARCH * dx * dx
        b = oy * dy + _ARCH * ox * dx - dz / 2
        for t in _roots(a, b, oy * oy + _ARCH * ox * ox - oz):
            x = ox + t * dx
            y = oy + t * dy
            if t < np.inf and _on_leaflet(shape, x, y):
                return t, (-2 * _ARCH * x, -2 * y, 1.0)
        return _MISS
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
    order: np.ndarray,
    nearest: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Draws the solids in `order`, skipping pixels that are filled before a solid's `nearest`."""
    depth = np.full((len(rows), len(columns)), np.inf, np.float32)
    owner = np.full(depth.shape, -1, np.int32)
    normals = np.zeros((len(rows), len(columns), 3), np.float32)
    outlines = np.zeros(len(shapes), np.int64)
    for solid in order:
        inverse, transposed = inverses[solid], inverses[solid].T
        origin = _times(inverse, -centres[solid, 0], -centres[solid, 1], -centres[solid, 2])
        left, top, right, bottom = windows[solid]
        for row in range(top, bottom):
            for column in range(left, right):
                if depth[row, column] < nearest[solid]:
                    continue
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
    order = np.arange(len(shapes))
    nearest = np.zeros(len(shapes))
    inverses = np.linalg.inv(axes)
    return _cast(
        shapes, centres, inverses, windows.astype(np.int64), order, nearest, *_rays(camera)
    )


def raycast_crowd(
    camera: Camera,
    into_view: Transform,
    shapes: np.ndarray,
    centres: np.ndarray,
    axes: np.ndarray,
    measured: np.ndarray | bool = False,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """As `raycast`, for thousands of solids with square axes, all around the camera.

    Hidden pixels are skipped, so areas are whole only for the solids marked in `measured`.
    """
    centres = into_view(centres)
    inverses, windows, nearest = bound_solids(camera, into_view.rotation, centres, axes, _NEAR)
    drawn = np.flatnonzero(nearest < np.inf)
    order = drawn[np.argsort(nearest[drawn])]
    nearest = np.where(measured, 0.0, nearest)
    return _cast(shapes, centres, inverses, windows, order, nearest, *_rays(camera))


def _rays(camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """The x of each column's rays and the y of each row's, at unit depth."""
    across = replace(camera, height=1).unproject(np.ones((1, camera.width), np.float32))
    down = replace(camera, width=1).unproject(np.ones((camera.height, 1), np.float32))
    return across[0, :, 0].astype(float), down[:, 0, 1].astype(float)
