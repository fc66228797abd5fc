"""True truss masks, spoiled in the ways that croppers spoil them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from pcc_ensemble_ros.simulation.frames import Frame
from pcc_ensemble_ros.simulation.sensor import smooth_noise

_LEAST_PIXELS = 30
_DECOYS = 2  # from a photograph, whose foliage is the hardest to tell from fruit
_LEAST_BULGE = 0.004  # metres


def _patch(rng: np.random.Generator, frame: Frame, among: np.ndarray) -> np.ndarray:
    """The pixels around one of `among` that resemble it in colour and depth."""
    patch = np.zeros_like(among)
    if not among.any():
        return patch
    seed = np.unravel_index(rng.choice(np.flatnonzero(among)), among.shape)
    reach = int(rng.uniform(0.008, 0.035) / frame.depth[seed] * frame.camera.fx) + 1
    window = tuple(slice(max(at - reach, 0), at + reach) for at in seed)
    rows, columns = np.ogrid[window]
    disc = (rows - seed[0]) ** 2 + (columns - seed[1]) ** 2 < reach**2
    alike = np.abs(frame.colour[window] - frame.colour[seed].astype(int)).max(-1) < 45
    alike &= np.abs(frame.depth[window] - frame.depth[seed]) < 0.025
    patch[window] = alike & disc[: alike.shape[0], : alike.shape[1]]
    return patch


def _spoil(rng: np.random.Generator, frame: Frame, labels: np.ndarray, index: int) -> np.ndarray:
    mask = labels == index
    truss, first = frame.scene.trusses[index], frame.scene.first_parts[index]
    from_middle = frame.camera.unproject(frame.depth) - truss.centres.mean(0).astype(np.float32)
    near = np.einsum("hwc,hwc->hw", from_middle, from_middle) < rng.uniform(0.06, 0.13) ** 2
    if rng.random() < 0.04:
        return near  # what a fixed box keeps
    neighbours = labels[near & (labels >= 0) & ~mask]
    if rng.random() < 0.3 and len(neighbours):
        mask |= (labels == rng.choice(neighbours)) & (near | (rng.random() < 0.6))
    if rng.random() < 0.08:  # the cropper split it
        mask &= from_middle @ rng.normal(size=3).astype(np.float32) > 0
    if rng.random() < 0.2:
        mask &= frame.parts != first + truss.fruits[frame.visible[index].argmin()]
    if rng.random() < 0.1:
        mask &= np.isin(frame.parts, first + truss.fruits)
    if rng.random() < 0.15:
        mask |= _patch(rng, frame, near & (labels < 0))
    if not mask.any():
        return mask
    focal, depths = frame.camera.fx, frame.depth[mask]
    soft = ndimage.uniform_filter(mask.astype(np.float32), 1 + 2 * round(focal / 400))
    limit = 0.5 + rng.uniform(0, 0.2) * smooth_noise(rng, mask.shape, 0.03 * focal)
    in_range = (frame.depth > depths.min() - 0.01) & (frame.depth < depths.max() + 0.01)
    return (soft > limit.clip(0.1, 0.95)) & in_range


def _tempting(rng: np.random.Generator, frame: Frame) -> np.ndarray:
    """(H, W) near pixels of no truss, which have either a fruit's colour or its bulge."""
    others = (frame.parts < 0) & (frame.depth > 0) & (frame.depth < 1.2)
    if not frame.fruit_only and rng.random() < 0.6:
        red, _, blue = frame.colour.transpose(2, 0, 1)
        return others & (red >= blue)
    depth = np.minimum(frame.true_depth, 1.5)
    around = ndimage.uniform_filter(depth, int(0.1 * frame.camera.fx))
    return others & (depth < around - _LEAST_BULGE)


def imperfect_masks(
    rng: np.random.Generator, frame: Frame, trusses: list[int]
) -> Iterator[np.ndarray]:
    """An (H, W) mask for each of those trusses, and at times one of something else."""
    labels = frame.truss_labels()
    masks = [_spoil(rng, frame, labels, index) for index in trusses]
    for _ in range(_DECOYS if frame.fruit_only else int(rng.random() < (0.3 if masks else 0.9))):
        masks.append(_patch(rng, frame, _tempting(rng, frame)))
    for mask in masks:
        measured = mask & (frame.depth > 0)
        if measured.sum() >= _LEAST_PIXELS:
            yield measured
