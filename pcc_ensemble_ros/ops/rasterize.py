"""Draws a cloud into images, whatever the order of its points."""

from __future__ import annotations

from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import torch
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from torch import Tensor

from pcc_ensemble_ros.ops.backend import backend

NEAREST_DEPTH = 0.02
WEIGHT_STEPS = 1024
BLOCK = 256
LOW_BITS = 0x7FFFFFFF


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
    splat = {"cpu": splat_compiled, "triton": _splat_on_gpu, "plain": splat_plain}[backend(points)]
    sums, masks, keys = splat(points, colours, labels, projections.contiguous(), radii, size)
    weight = sums[..., 3]
    share = 1 / weight.clamp_min(1e-6)
    depth = (LOW_BITS - (keys & LOW_BITS)).int().view(torch.float32)
    expected = ((radii / spacings.clamp_max(6)) ** 2)[:, None, None]
    return Raster(
        colour=torch.stack(sums.unbind(-1)[:3], 1).mul_(share[:, None] / 255).movedim(1, -1),
        depth=torch.where(keys > 0, depth, 0),
        coverage=(weight / expected).clamp_max(1),
        mask=masks * share,
    )


def splat_plain(
    points: Tensor,
    colours: Tensor,
    labels: Tensor,
    projections: Tensor,
    radii: Tensor,
    size: tuple[int, int],
) -> tuple[Tensor, Tensor, Tensor]:
    """Weighted sums (B, H, W, 4) of red, green, blue and 1, and (B, H, W) of the mask; depth keys.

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
        values = torch.cat([colours[kept], torch.ones_like(owned), owned], dim=1)
        sums[image].index_add_(0, pixels, (weights[..., None] * values[:, None, None]).view(-1, 5))
        key = (weights * WEIGHT_STEPS).long() << 32 | LOW_BITS - z.view(torch.int32)
        keys[image].scatter_reduce_(0, pixels, (key * (weights > 0)).flatten(), "amax")
    sums = sums.view(-1, height, width, 5)
    return sums[..., :4], sums[..., 4], keys.view(-1, height, width)


def _splat_on_gpu(*arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
    return import_module("pcc_ensemble_ros.ops.triton_splat").splat(*arguments)


def splat_compiled(
    points: Tensor,
    colours: Tensor,
    labels: Tensor,
    projections: Tensor,
    radii: Tensor,
    size: tuple[int, int],
) -> tuple[Tensor, Tensor, Tensor]:
    """`splat_plain` for the CPU."""
    margin = int(2 * radii.max()) + 2
    shape = len(radii), size[0] + 2 * margin, size[1] + 2 * margin
    sums, masks, keys = (
        torch.zeros(*shape, 4),
        torch.zeros(shape),
        torch.zeros(shape, dtype=torch.int64),
    )
    cloud = points.contiguous().view(-1).numpy(), colours.numpy(), labels.numpy()
    for image, (projection, radius) in enumerate(
        zip(projections.numpy(), radii.numpy(), strict=True)
    ):
        targets = (images[image].view(-1).numpy() for images in (sums, masks, keys))
        _splat(
            *cloud,
            tuple(projection.flat),
            radius,
            image,
            size,
            margin,
            bool(radius == 1) or None,
            *targets,
        )
    inner = slice(None), slice(margin, -margin), slice(margin, -margin)
    return sums[inner], masks[inner], keys[inner]


@intrinsic
def _add_four(context: Any, target: Any, start: Any, weight: Any, values: Any) -> Any:
    """target[start : start + 4] += weight * values as one instruction, which numba never emits."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, start, weight, values = arguments
        lanes = ir.VectorType(ir.FloatType(), 4)
        weights = vector = ir.Constant(lanes, None)
        for lane in range(4):
            weights = builder.insert_element(weights, weight, ir.IntType(32)(lane))
            vector = builder.insert_element(
                vector, builder.extract_value(values, lane), ir.IntType(32)(lane)
            )
        data = context.make_array(signature.args[0])(context, builder, array).data
        place = builder.bitcast(builder.gep(data, [start]), lanes.as_pointer())
        total = builder.fadd(builder.load(place, align=4), builder.fmul(weights, vector))
        builder.store(total, place, align=4)

    return types.void(target, start, weight, values), emit


@njit(cache=True, nogil=True, error_model="numpy")
def project_block(
    flat: np.ndarray, projection: tuple[Any, ...], bounds: tuple[Any, ...], out: np.ndarray
) -> int:
    """Fills u, v and depth, which is 0 out of bounds. It has no branches, so that it vectorises."""
    ux, uy, uz, vx, vy, vz, zx, zy, zz = projection
    (low, right, bottom), us, vs, depths, inside = bounds, out[0], out[1], out[2], np.int32(0)
    for i in range(len(flat) // 3):
        x, y, z = flat[np.uint64(3 * i)], flat[np.uint64(3 * i + 1)], flat[np.uint64(3 * i + 2)]
        depth = x * zx + y * zy + z * zz
        u, v = (x * ux + y * uy + z * uz) / depth, (x * vx + y * vy + z * vz) / depth
        seen = (
            (u > low) & (u < right) & (v > low) & (v < bottom) & (depth > np.float32(NEAREST_DEPTH))
        )
        us[i], vs[i], depths[i] = u, v, depth if seen else np.float32(0)
        inside = np.int32(inside + np.int32(seen))
    return int(inside)


@njit(cache=True, nogil=True, error_model="numpy")
def _splat(
    points: np.ndarray,
    colours: np.ndarray,
    labels: np.ndarray,
    projection: tuple[Any, ...],
    radius: np.float32,
    image: int,
    size: tuple[int, int],
    margin: int,
    narrow: bool | None,
    sums: np.ndarray,
    masks: np.ndarray,
    keys: np.ndarray,
) -> None:
    """The flat images have a margin all round, so that no pixel needs a test.

    `narrow` is True for a radius of 1 and else None: numba then compiles that usual case apart.
    """
    one, zero, span = (
        np.float32(1),
        np.float32(0),
        2 if narrow is not None else int(np.ceil(2 * radius)),
    )
    pitch = size[1] + 2 * margin
    slope = one / radius
    bounds = -radius, np.float32(size[1]) + radius, np.float32(size[0]) + radius
    projected = np.empty((3, BLOCK), np.float32)
    for first in range(0, len(labels), BLOCK):
        if not project_block(
            points[3 * first : 3 * (first + BLOCK)], projection, bounds, projected
        ):
            continue
        for i in range(min(BLOCK, len(labels) - first)):
            u, v, depth = projected[0, i], projected[1, i], projected[2, i]
            if depth == 0:
                continue
            left, top = np.floor(u - radius) + one, np.floor(v - radius) + one
            corner, inverted = (
                (int(top) + margin) * pitch + int(left) + margin,
                LOW_BITS - np.int64(np.float32(depth).view(np.int32)),
            )
            # Unsigned indices spare numba its check for negative ones.
            at = np.uint64(first + i)
            values = (
                np.float32(colours[at, 0]),
                np.float32(colours[at, 1]),
                np.float32(colours[at, 2]),
                one,
            )
            owned = labels[at] == image
            for row in range(span):
                down = max(one - abs(np.float32(row) + top - v) * slope, zero)
                for column in range(span):
                    weight = down * max(one - abs(np.float32(column) + left - u) * slope, zero)
                    pixel = np.uint64(corner + row * pitch + column)
                    _add_four(sums, 4 * np.int64(pixel), weight, values)
                    if owned:
                        masks[pixel] += weight
                    key = np.int64(weight * np.float32(WEIGHT_STEPS)) << 32 | inverted
                    keys[pixel] = max(keys[pixel], key if weight > 0 else 0)
