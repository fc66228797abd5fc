"""Finds what of a large scene a camera can see, and where in its image."""

from __future__ import annotations

import numpy as np
from numba import njit

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.simulation.geometry import unit
from pcc_ensemble_ros.simulation.scenes import Scene

_MARGIN = 0.1  # metres around the view, which cover what a second lens sees


def _near_view(camera: Camera, points: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Whether each sphere, in the optical frame, comes within the margin of the view."""
    sides = [
        [camera.fx, 0, camera.cx],
        [-camera.fx, 0, camera.width - camera.cx],
        [0, camera.fy, camera.cy],
        [0, -camera.fy, camera.height - camera.cy],
    ]
    return (unit(np.array(sides)) @ points.T).min(0) > -radii - _MARGIN


def scene_in_view(scene: Scene, camera: Camera, into_view: Transform) -> Scene:
    """The solids, whole trusses and whole stems in or near the view, in the optical frame."""
    _, centres, axes, _, parts, _ = scene.solids.columns()
    radii = np.sqrt(np.einsum("nij,nij->n", axes, axes))
    near = _near_view(camera, into_view(centres), radii)
    truss_of_part = np.repeat(np.arange(len(scene.trusses)), np.diff(scene.first_parts))
    trusses = np.unique(truss_of_part[parts[near & (parts >= 0)]])
    kept_parts = np.isin(truss_of_part, trusses)
    kept = near | np.append(kept_parts, False)[parts]
    stems = [s for s in scene.stems if _near_view(camera, into_view(s.joints), s.radii).any()]
    return Scene(
        scene.solids.chosen(np.flatnonzero(kept), np.cumsum(kept_parts) - 1),
        [scene.trusses[index] for index in trusses],
        [scene.ripeness[index] for index in trusses],
        stems,
    ).moved(into_view)


@njit(inline="always")
def _span(centre: np.ndarray, box: np.ndarray, axis: int, near: float) -> tuple[float, float]:
    """The least and greatest slope along `axis` of the part of a box that lies beyond `near`."""
    low = np.inf
    high = -np.inf
    for corner in range(8):
        side = centre[axis]
        depth = centre[2]
        for edge in range(3):
            sign = 1.0 if corner >> edge & 1 else -1.0
            side += sign * box[axis, edge]
            depth += sign * box[2, edge]
        if depth >= near:
            low = min(low, side / depth)
            high = max(high, side / depth)
            continue
        for edge in range(3):
            across = -2.0 if corner >> edge & 1 else 2.0
            if depth + across * box[2, edge] > near:
                slope = (side + box[axis, edge] * (near - depth) / box[2, edge]) / near
                low = min(low, slope)
                high = max(high, slope)
    return low, high


@njit(cache=True, nogil=True, error_model="numpy")
def _bound(
    matrix: np.ndarray,
    size: tuple[int, int],
    rotation: np.ndarray,
    centres: np.ndarray,
    axes: np.ndarray,
    near: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    inverses = np.empty_like(axes)
    windows = np.zeros((len(axes), 4), np.int64)
    nearest = np.full(len(axes), np.inf)
    box = np.empty((3, 3))
    for solid in range(len(axes)):
        for edge in range(3):
            x, y, z = axes[solid, 0, edge], axes[solid, 1, edge], axes[solid, 2, edge]
            scale = 1 / (x * x + y * y + z * z)
            for axis in range(3):
                box[axis, edge] = (
                    rotation[axis, 0] * x + rotation[axis, 1] * y + rotation[axis, 2] * z
                )
                inverses[solid, edge, axis] = box[axis, edge] * scale
        for axis in range(2):
            low, high = _span(centres[solid], box, axis, near)
            first = np.ceil(low * matrix[axis, axis] + matrix[axis, 2])
            last = np.floor(high * matrix[axis, axis] + matrix[axis, 2])
            windows[solid, axis] = min(max(first, 0), size[axis])
            windows[solid, axis + 2] = min(max(last + 1, 0), size[axis])
            if windows[solid, axis] >= windows[solid, axis + 2]:
                break
        else:
            nearest[solid] = centres[solid, 2] - abs(box[2, 0]) - abs(box[2, 1]) - abs(box[2, 2])
    return inverses, windows, nearest


def bound_solids(
    camera: Camera, rotation: np.ndarray, centres: np.ndarray, axes: np.ndarray, near: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Bound solids whose `centres` are in the optical frame, and whose `axes` await `rotation`.

    Returns the (N, 3, 3) inverses of the turned axes, the (N, 4) left, top, right and bottom
    in pixels, and the (N,) least depths, which are infinite for solids out of view.
    """
    size = camera.width, camera.height
    return _bound(camera.matrix, size, np.ascontiguousarray(rotation), centres, axes, near)
