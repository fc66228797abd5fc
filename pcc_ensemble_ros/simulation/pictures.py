"""Photographs as backdrops, for leaves and clutter that look as real ones do."""

from __future__ import annotations

import numpy as np

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.simulation.geometry import log_uniform


def picture_light(
    rng: np.random.Generator, picture: np.ndarray, height: int, width: int
) -> np.ndarray:
    """(height, width, 3) linear light from a random part of an 8-bit RGB `picture`."""
    if picture.dtype != np.uint8 or picture.ndim != 3 or picture.shape[2] != 3:
        raise InputError(
            f"a backdrop picture must be (H, W, 3) uint8 RGB, not {picture.shape} {picture.dtype}"
        )
    stride = min(picture.shape[0] / height, picture.shape[1] / width) * rng.uniform(0.5, 1)
    rows, columns = (
        (rng.uniform(0, whole - side * stride) + np.arange(side) * stride).astype(int)
        for whole, side in zip(picture.shape[:2], (height, width), strict=True)
    )
    part = picture[rows][:, columns[:: rng.choice([-1, 1])]]
    return (part / np.float32(255)) ** 2 * np.float32(log_uniform(rng, 0.5, 1.2))
