"""Draws a cloud into images, whatever the order of its points."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from numba import njit
from torch import Tensor

NEAREST_DEPTH = 0.02
_WEIGHT_STEPS = 1024
_LOW_BITS = 0x7FFFFFFF


class Raster(NamedTuple):
    """(B, H, W) images; everything is 0 where no point fell."""

    colour: Tensor  # (B, H, W, 3), 0 to 1
    depth: Tensor  # of the point nearest the pixel's centre, so edges stay sharp
    coverage: Tensor  # 1 where points lie as densely as their spacing promises
    mask: Tensor  # share of the points whose label is this image's index


def rasterize(
    points: Tensor,
    colours: Tensor,
    labels: Tensor,
    projections: Tensor,
    spacings: Tensor,
    size: tuple[int, int],
) -> Raster:
    """Spread each point over a tent as wide as the gap between points, and at least a pixel.

    `points` (N, 3) float32, `colours` (N, 3) uint8 and `labels` (N,) int16 are shared by all
    images. `projections` (B, 3, 3) take a point to (column, row, 1) times its depth, and
    `spacings` (B,) are the gaps in pixels. `size` is (height, width).
    """
    radii = spacings.clamp(1, 6)
    splat = splat_compiled if points.is_cpu else splat_plain
    sums, keys = splat(points, colours, labels, projections.contiguous(), radii, size)
    weight = sums[..., 4]
    share = 1 / weight.clamp_min(1e-6)
    depth = (_LOW_BITS - (keys & _LOW_BITS)).int().view(torch.float32)
    expected = ((radii / spacings.clamp_max(6)) ** 2)[:, None, None]
    return Raster(
        colour=sums[..., :3] * (share / 255)[..., None],
        depth=torch.where(keys > 0, depth, 0),
        coverage=(weight / expected).clamp_max(1),
        mask=sums[..., 3] * share,
    )


def splat_plain(
    points: Tensor,
    colours: Tensor,
    labels: Tensor,
    projections: Tensor,
    radii: Tensor,
    size: tuple[int, int],
) -> tuple[Tensor, Tensor]:
    """Weighted sums (B, H, W, 5) of red, green, blue, mask and 1, and depth keys (B, H, W).

    A key holds a point's weight above its inverted depth, so one maximum picks the most central
    point and breaks ties towards the camera.
    """
    height, width = size
    sums = points.new_zeros(len(radii), height * width, 5)
    keys = torch.zeros(sums.shape[:2], dtype=torch.int64, device=points.device)
    for image, radius in enumerate(radii.tolist()):
        x, y, z = (points[:, None] * projections[image]).sum(-1).unbind(-1)
        u, v = x / z, y / z
        inside = (u > -radius) & (u < width + radius) & (v > -radius) & (v < height + radius)
        kept = (inside & (z > NEAREST_DEPTH)).nonzero()[:, 0]
        u, v, z = u[kept, None, None], v[kept, None, None], z[kept, None, None]
        steps = torch.arange(int(np.ceil(2 * radius)), device=points.device)
        columns, rows = (u - radius).floor() + 1 + steps, (v - radius).floor() + 1 + steps[:, None]
        across = (
            (1 - (columns - u).abs() / radius).clamp_min(0) * (columns >= 0) * (columns < width)
        )
        down = (1 - (rows - v).abs() / radius).clamp_min(0) * (rows >= 0) * (rows < height)
        weights = across * down
        pixels = (rows.clamp(0, height - 1) * width + columns.clamp(0, width - 1)).long().flatten()
        owned = labels[kept, None] == image
        values = torch.cat([colours[kept], owned, torch.ones_like(owned)], dim=1)
        sums[image].index_add_(0, pixels, (weights[..., None] * values[:, None, None]).view(-1, 5))
        key = (weights * _WEIGHT_STEPS).long() << 32 | _LOW_BITS - z.view(torch.int32)
        keys[image].scatter_reduce_(0, pixels, (key * (weights > 0)).flatten(), "amax")
    return sums.view(-1, height, width, 5), keys.view(-1, height, width)


def splat_compiled(
    points: Tensor,
    colours: Tensor,
    labels: Tensor,
    projections: Tensor,
    radii: Tensor,
    size: tuple[int, int],
) -> tuple[Tensor, Tensor]:
    """`splat_plain` for the CPU."""
    sums = torch.zeros(len(radii), *size, 5)
    keys = torch.zeros(sums.shape[:3], dtype=torch.int64)
    _splat(*(t.numpy() for t in (points, colours, labels, projections, radii, sums, keys)))
    return sums, keys


@njit(cache=True, nogil=True, error_model="numpy")
def _splat(
    points: np.ndarray,
    colours: np.ndarray,
    labels: np.ndarray,
    projections: np.ndarray,
    radii: np.ndarray,
    sums: np.ndarray,
    keys: np.ndarray,
) -> None:
    height, width = keys.shape[1:]
    one = np.float32(1)
    for image in range(len(radii)):
        (ux, uy, uz), (vx, vy, vz), (zx, zy, zz) = projections[image]
        radius, total, best = radii[image], sums[image], keys[image]
        slope, span = one / radius, int(np.ceil(2 * radius))
        right, bottom = np.float32(width) + radius, np.float32(height) + radius
        for i in range(len(points)):
            x, y, z = points[i, 0], points[i, 1], points[i, 2]
            depth = x * zx + y * zy + z * zz
            u, v = x * ux + y * uy + z * uz, x * vx + y * vy + z * vz
            if not (-radius * depth < u < right * depth and -radius * depth < v < bottom * depth):
                continue
            if depth <= NEAREST_DEPTH:
                continue
            u, v = u / depth, v / depth
            left, top = int(np.floor(u - radius)) + 1, int(np.floor(v - radius)) + 1
            inverted = _LOW_BITS - np.int64(np.float32(depth).view(np.int32))
            red, green = np.float32(colours[i, 0]), np.float32(colours[i, 1])
            blue, owned = np.float32(colours[i, 2]), np.float32(labels[i] == image)
            for row in range(max(top, 0), min(top + span, height)):
                down = one - abs(np.float32(row) - v) * slope
                for column in range(max(left, 0), min(left + span, width)):
                    across = one - abs(np.float32(column) - u) * slope
                    if across <= 0 or down <= 0:
                        continue
                    # Unsigned indices spare numba its check for negative ones.
                    r, c, weight = np.uint32(row), np.uint32(column), across * down
                    total[r, c, 0] += weight * red
                    total[r, c, 1] += weight * green
                    total[r, c, 2] += weight * blue
                    total[r, c, 3] += weight * owned
                    total[r, c, 4] += weight
                    key = np.int64(weight * np.float32(_WEIGHT_STEPS)) << 32 | inverted
                    best[r, c] = max(best[r, c], key)
