"""What a real RGB-D camera does to a perfect image."""

from __future__ import annotations

import numpy as np
from numba import njit
from scipy import ndimage

from pcc_ensemble_ros.simulation.geometry import log_uniform

_FAR = 6.0


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], grain: float) -> np.ndarray:
    """An image of roughly unit deviation, with blobs about `grain` pixels wide."""
    grain = max(grain, 1.0)
    field = 1.5 * rng.standard_normal([int(side / grain) + 2 for side in shape], np.float32)
    for side in shape:
        index, share = np.divmod(np.arange(side, dtype=np.float32)[:, None] / grain, 1)
        rows = index[:, 0].astype(int)
        field = (field[rows] * (1 - share) + field[rows + 1] * share).T
    return np.ascontiguousarray(field)


def expose(
    rng: np.random.Generator, light: np.ndarray, gain: np.ndarray | float = 1.0
) -> np.ndarray:
    """Linear light to 8-bit colour, through random exposure, white balance, optics and noise.

    `gain`, one number or one a channel, is what the camera fails to correct.
    """
    shape = light.shape[:2]
    metered = (0.2 / (light[::8, ::8].mean() + 0.02)) ** rng.uniform(0, 0.7)
    gains = metered * log_uniform(rng, 0.5, 1.9) * np.exp(rng.normal(size=3) * 0.11)
    gains = gains * gain
    uneven = np.exp(smooth_noise(rng, shape, shape[1] / 3) * rng.uniform(0, 0.25))
    planes = light.transpose(2, 0, 1) * gains.astype(np.float32)[:, None, None] * uneven
    planes = np.minimum(planes + log_uniform(rng, 1e-4, 0.02), 1) ** rng.uniform(0.42, 0.62)
    if rng.random() < 0.75:
        blur = rng.uniform(0.3, 0.9)
        planes = ndimage.gaussian_filter(planes, (0, blur, blur), truncate=2.5)
    grey = planes.mean(0)
    sharpened = grey + rng.uniform(-0.2, 0.7) * (grey - ndimage.uniform_filter(grey, 3))
    planes = sharpened + (planes - grey) * rng.uniform(0.75, 1.3)
    planes += (rng.random(planes.shape, np.float32) - 0.5) * log_uniform(rng, 0.005, 0.07)
    return np.ascontiguousarray((planes.clip(0, 1) * 255).astype(np.uint8).transpose(1, 2, 0))


def glare(colour: np.ndarray) -> np.ndarray:
    """(H, W) whether a pixel of an 8-bit image is burnt out."""
    return (colour[..., 0] > 245) & (colour[..., 2] > 235)


@njit(cache=True, nogil=True, fastmath=True)
def _smear_down(depth: np.ndarray, sigma: float, reach: float) -> np.ndarray:
    """Blur columns, but only across steps under `reach`, as stereo matching does."""
    total, weight = np.zeros_like(depth), np.zeros_like(depth)
    span = int(2 * sigma + 1)
    for row in range(len(depth)):
        for other in range(max(row - span, 0), min(row + span + 1, len(depth))):
            closeness = np.float32(np.exp(-0.5 * ((other - row) / sigma) ** 2))
            for column in range(depth.shape[1]):
                near = abs(depth[other, column] - depth[row, column]) < reach
                total[row, column] += closeness * near * depth[other, column]
                weight[row, column] += closeness * near
    return total / weight


def smear(depth: np.ndarray, sigma: float, reach: float) -> np.ndarray:
    """Blur by `sigma` pixels, but not across steps over `reach` metres."""
    for _ in range(2):
        depth = _smear_down(np.ascontiguousarray(depth.T), sigma, reach)
    return depth


def measure_depth(
    rng: np.random.Generator, depth: np.ndarray, burnt: np.ndarray, focal: float, severity: float
) -> np.ndarray:
    """True depth to measured depth, 0 in holes. `severity` 1 is a poor stereo camera.

    Sizes are drawn as angles, so that a fault looks the same at every resolution.
    """
    shape = depth.shape
    depth = np.minimum(depth, _FAR)

    def pixels(low: float, high: float) -> float:
        return rng.uniform(low, high) * severity * focal

    if severity > 0.3:
        # Thin stems vanish and narrow gaps fill, in patches.
        thin, gap = (1 + 2 * round(pixels(0.001, limit)) for limit in (0.007, 0.011))
        patches = smooth_noise(rng, shape, 0.03 * focal)
        depth = np.where(patches > rng.normal(-0.5), ndimage.grey_closing(depth, thin), depth)
        depth = np.where(patches < rng.normal(0.8), ndimage.grey_opening(depth, gap), depth)
        depth = ndimage.minimum_filter(depth, 1 + 2 * round(pixels(0, 0.003)))
        offsets = rng.normal(size=2) * pixels(0, 0.007)
        ragged = pixels(0, 0.003)
        grid = np.arange(shape[0])[:, None], np.arange(shape[1])
        rows, columns = (
            np.rint(index + offset + ragged * smooth_noise(rng, shape, 0.015 * focal))
            .astype(np.intp)
            .clip(0, side - 1)
            for index, offset, side in zip(grid, offsets, shape, strict=True)
        )
        depth = depth[rows, columns]

    step = np.hypot(*np.gradient(np.log(depth)))
    if severity > 0.1:
        sigma, reach = max(pixels(0.003, 0.009), 0.5), log_uniform(rng, 0.02, 0.15)
        depth = smear(depth, sigma, reach)
        if rng.random() < 0.3:
            depth = ndimage.gaussian_filter(depth, rng.uniform(0.4, 1.0))  # flying pixels

    growth = np.minimum(depth / 0.45, 3) ** rng.uniform(1, 2)
    waves = smooth_noise(rng, shape, rng.uniform(0.008, 0.035) * focal)
    noise = waves * rng.uniform(0.1, 0.5 + severity) * 1e-3
    noise += smooth_noise(rng, shape, 1) * log_uniform(rng, 0.05, 0.8) * 1e-3
    measured = np.round(depth + noise * growth, 3 if rng.random() < 0.8 else 5)

    speckle = smooth_noise(rng, shape, rng.uniform(0.002, 0.012) * focal)
    edges = step > log_uniform(rng, 0.008, 0.06)
    edges = ndimage.maximum_filter(edges, 1 + round(pixels(0, 0.005)))
    holes = (edges & (speckle > rng.uniform(-1, 2))) | (speckle > rng.uniform(2.2, 5))
    if rng.random() < 0.25:
        holes |= burnt
    if rng.random() < 0.3:
        # The second lens cannot see what lies just left of a near object.
        columns = np.arange(shape[1]) - rng.uniform(0.005, 0.05) * focal / depth
        holes |= columns > np.minimum.accumulate(columns[:, ::-1], axis=1)[:, ::-1] + 1.5
    if rng.random() < 0.15:
        holes |= smooth_noise(rng, shape, 0.04 * focal) > rng.uniform(1.3, 2.5)
    return np.where(holes | (depth > 0.9 * _FAR), 0, measured).astype(np.float32)


def add_blunders(rng: np.random.Generator, depth: np.ndarray, focal: float) -> np.ndarray:
    """`depth` with the patches that a matcher gets wrong by centimetres, or gives up on."""
    rough = smooth_noise(rng, depth.shape, 0.3 * focal) > rng.uniform(-1, 0.5)
    patches = smooth_noise(rng, depth.shape, rng.uniform(0.015, 0.04) * focal)
    errors = smooth_noise(rng, depth.shape, 0.04 * focal) * log_uniform(rng, 0.02, 0.12)
    wrong = rough & (patches > rng.uniform(0.3, 1.2))
    lost = rough & (patches < -rng.uniform(0.6, 1.6))
    return depth * np.exp(errors * wrong) * ~lost
