"""A stereo depth camera: renders what its second lens sees, and matches the pair."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import ndimage

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.simulation.geometry import log_uniform
from pcc_ensemble_ros.simulation.lighting import Daylight
from pcc_ensemble_ros.simulation.raycast import raycast_crowd
from pcc_ensemble_ros.simulation.sensor import smear, smooth_noise
from pcc_ensemble_ros.simulation.solids import Solids
from pcc_ensemble_ros.simulation.stereo import match

_DISPARITIES = 46
_FAR = 6.0
_SPECKLE = 12  # pixels; a smaller island of depth is dropped


def _grey_view(
    solids: Solids, daylight: Daylight, camera: Camera, x: float
) -> tuple[np.ndarray, np.ndarray]:
    """Brightness and depth for a lens `x` metres to the right."""
    lens = np.array([x, 0, 0])
    depth, owner, normals, _ = raycast_crowd(
        camera, Transform(np.eye(3), -lens), *solids.columns()[:3]
    )
    depth = np.minimum(depth, 2 * _FAR)
    light = daylight.shine(
        solids, lens, camera.unproject(depth), owner, normals, np.zeros_like(depth)
    )
    return light @ np.full(3, 1 / 3, np.float32), depth


def _dots(pattern: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The projector's `pattern`, row by row, at fractional `columns`."""
    columns = columns.clip(0, pattern.shape[1] - 2)
    whole = columns.astype(np.intp)
    share = (columns - whole).astype(np.float32)
    whole += np.arange(len(pattern))[:, None] * pattern.shape[1]
    return pattern.take(whole) * (1 - share) + pattern.take(whole + 1) * share


def stereo_depth(
    rng: np.random.Generator,
    solids: Solids,
    daylight: Daylight,
    camera: Camera,
    true_depth: np.ndarray,
    severity: float,
) -> np.ndarray:
    """(H, W) measured depth, 0 in holes. `severity` 1 is a poor camera.

    Like many cameras it matches at less than the colour image's resolution.
    """
    zoom = min(rng.uniform(290, 350) / (1 + 0.45 * severity) / camera.fx, 1)
    left = Camera(
        round(camera.width * zoom),
        round(camera.height * zoom),
        camera.fx * zoom,
        camera.fy * zoom,
        (camera.cx + 0.5) * zoom - 0.5,
        (camera.cy + 0.5) * zoom - 0.5,
    )
    right = replace(left, width=left.width + _DISPARITIES, cx=left.cx + _DISPARITIES)
    nearest = np.quantile(true_depth[::4, ::4].clip(0.15, 1), 0.01)
    baseline = min(0.9 * _DISPARITIES * nearest / left.fx, log_uniform(rng, 0.025, 0.08))
    focal_baseline = left.fx * baseline

    projector = log_uniform(rng, 0.4, 2.5) * (rng.random() < 0.75)
    pattern = smooth_noise(rng, (right.height, right.width), rng.uniform(1.2, 2)).clip(0)
    noise = log_uniform(rng, 0.002, 0.008) * (1 + severity)
    pair = []
    for lens, x in ((left, 0.0), (right, baseline)):
        grey, depth = _grey_view(solids, daylight, lens, x)
        # The projector sits at the left lens.
        columns = np.arange(lens.width) + (left.cx - lens.cx) + left.fx * x / depth
        dots = _dots(pattern, columns + _DISPARITIES / 2) * np.minimum(0.25 / depth**2, 1)
        grey = np.sqrt(np.minimum(grey + (grey + 0.05) * projector * dots, 2))
        grey = ndimage.gaussian_filter(grey, 0.6, truncate=2)
        pair.append(grey + (rng.random(grey.shape, np.float32) - 0.5) * 2 * noise)
    spacing = 1 + int(rng.random() < severity - 0.2)
    smoothness = log_uniform(rng, 0.6, 1.5) * (1 + 2 * severity)
    disparity = match(pair[0], pair[1], spacing, smoothness, rng.uniform(0.97, 1.1))

    depth = np.where(disparity > focal_baseline / _FAR, focal_baseline / disparity, 0).astype(
        np.float32
    )
    jumps = np.hypot(*np.gradient(np.nan_to_num(disparity, nan=-10))) > 1.5
    islands = ndimage.label(~jumps & (depth > 0))[0]
    solid = (np.bincount(islands.ravel()) >= _SPECKLE)[islands] & (islands > 0)
    depth *= ndimage.maximum_filter(solid, 3)
    # Cameras close small holes from the depth around.
    gap = int(rng.choice([3, 3, 5, 7]))
    depth = np.where(depth > 0, depth, ndimage.grey_closing(depth, gap))
    rows = ((np.arange(camera.height) + 0.5) * zoom).astype(int).clip(0, left.height - 1)
    columns = ((np.arange(camera.width) + 0.5) * zoom).astype(int).clip(0, left.width - 1)
    depth = smear(
        depth[rows][:, columns], rng.uniform(0.6, 1.2) / zoom, log_uniform(rng, 0.015, 0.05)
    )
    too_near = true_depth < focal_baseline / _DISPARITIES
    return np.where(too_near, 0, np.round(depth, 3))
