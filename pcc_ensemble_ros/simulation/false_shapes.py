"""Depth that misleads about shape, so that a network must know fruit by its looks."""

from __future__ import annotations

import numpy as np

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.simulation.sensor import smooth_noise
from pcc_ensemble_ros.simulation.solids import Kind, Solids

_NEAREST_DECOY = 0.25
_FARTHEST_DECOY = 1.2


def flatten_fruit(
    rng: np.random.Generator,
    depth: np.ndarray,
    owner: np.ndarray,
    solids: Solids,
    focal: float,
    share: float,
) -> np.ndarray:
    """`depth` with `share` of each fruit's bulge pressed out, and lumps in its place."""
    _, centres, axes, *_, kinds = solids.columns()
    on_fruit = np.append(kinds == Kind.FRUIT, False)[owner]
    fruit = owner[on_fruit]
    radii = np.linalg.norm(axes[fruit, :, 0], axis=1)
    lumps = smooth_noise(rng, depth.shape, rng.uniform(0.01, 0.04) * focal)[on_fruit]
    # Two thirds of a radius is a sphere's mean height over its outline.
    flat = centres[fruit, 2] - radii * (2 / 3 + lumps * rng.uniform(0, 0.3))
    depth = depth.copy()
    depth[on_fruit] += share * (flat - depth[on_fruit])
    return depth


def add_bulges(
    rng: np.random.Generator, depth: np.ndarray, kinds: np.ndarray, camera: Camera, count: int
) -> np.ndarray:
    """`depth` with `count` domes of a fruit's size, in bunches, on leaves and background."""
    free = kinds <= Kind.LEAF
    near = free & (depth > _NEAREST_DECOY) & (depth < _FARTHEST_DECOY)
    leaves = near & (kinds == Kind.LEAF)
    sites = np.argwhere((leaves if leaves.mean() > 0.02 else near)[::4, ::4]) * 4
    bulged = depth.copy()
    while count > 0 and len(sites):
        site = sites[rng.integers(len(sites))]
        base = depth[site[0], site[1]]
        radius = rng.uniform(0.01, 0.035)
        pixels = radius * camera.fx / base
        bunch = min(int(rng.integers(1, 6)), count)
        count -= bunch
        for centre in site + np.cumsum(rng.normal(size=(bunch, 2)), axis=0) * 1.3 * pixels:
            top, left = (centre - pixels).clip(0, depth.shape).astype(int)
            bottom, right = (centre + pixels + 1).clip(0, depth.shape).astype(int)
            rows, columns = np.ogrid[top:bottom, left:right]
            height = 1 - ((rows - centre[0]) ** 2 + (columns - centre[1]) ** 2) / pixels**2
            dome = base - radius * np.sqrt(height.clip(0))
            window = np.s_[top:bottom, left:right]
            covered = (height > 0) & free[window] & (dome < bulged[window])
            bulged[window][covered] = dome[covered]
    return bulged
