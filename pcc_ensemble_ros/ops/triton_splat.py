"""`splat_plain` as one Triton kernel for all images, with no wait for a count of points."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from pcc_ensemble_ros.ops.rasterize import LOW_BITS, NEAREST_DEPTH, WEIGHT_STEPS

_BLOCK = 256
_LOW_BITS, _NEAREST, _STEPS = map(tl.constexpr, (LOW_BITS, NEAREST_DEPTH, WEIGHT_STEPS))


@triton.jit
def _dot(x: tl.tensor, y: tl.tensor, z: tl.tensor, row: tl.tensor) -> tl.tensor:
    return x * tl.load(row) + y * tl.load(row + 1) + z * tl.load(row + 2)


# The colours lie wherever the points end, and no frame may pay for compiling another variant.
@triton.jit(do_not_specialize=["colours", "size", "height", "width"])
def _splat(
    points: tl.tensor,
    colours: tl.tensor,
    labels: tl.tensor,
    projections: tl.tensor,
    radii: tl.tensor,
    sums: tl.tensor,
    keys: tl.tensor,
    size: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    image, at = tl.program_id(1), tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(points + 3 * at, at < size, other=0.0)
    y = tl.load(points + 3 * at + 1, at < size, other=0.0)
    z = tl.load(points + 3 * at + 2, at < size, other=0.0)
    projection, radius = projections + 9 * image, tl.load(radii + image)
    depth = _dot(x, y, z, projection + 6)
    divisor = tl.maximum(depth, _NEAREST)
    u, v = _dot(x, y, z, projection) / divisor, _dot(x, y, z, projection + 3) / divisor
    seen = (u > -radius) & (u < width + radius) & (v > -radius) & (v < height + radius)
    seen = seen & (depth > _NEAREST)

    red = tl.load(colours + 3 * at, seen, other=0).to(tl.float32)
    green = tl.load(colours + 3 * at + 1, seen, other=0).to(tl.float32)
    blue = tl.load(colours + 3 * at + 2, seen, other=0).to(tl.float32)
    owned = tl.load(labels + at, seen, other=-1) == image
    inverted = (depth.to(tl.int32, bitcast=True) ^ _LOW_BITS).to(tl.int64)
    left, top = tl.floor(u - radius) + 1, tl.floor(v - radius) + 1
    span = tl.ceil(2 * radius).to(tl.int32)
    for step in range(span * span):
        row, column = top + step // span, left + step % span
        weight = tl.maximum(1 - tl.abs(row - v) / radius, 0.0)
        weight *= tl.maximum(1 - tl.abs(column - u) / radius, 0.0)
        hit = seen & (weight > 0) & (row >= 0) & (row < height) & (column >= 0) & (column < width)
        pixel = (image * height + row.to(tl.int32)) * width + column.to(tl.int32)
        tl.atomic_add(sums + 5 * pixel, weight * red, hit, sem="relaxed")
        tl.atomic_add(sums + 5 * pixel + 1, weight * green, hit, sem="relaxed")
        tl.atomic_add(sums + 5 * pixel + 2, weight * blue, hit, sem="relaxed")
        tl.atomic_add(sums + 5 * pixel + 3, weight, hit, sem="relaxed")
        tl.atomic_add(sums + 5 * pixel + 4, weight, hit & owned, sem="relaxed")
        key = (weight * _STEPS).to(tl.int64) << 32 | inverted
        tl.atomic_max(keys + pixel, key, hit, sem="relaxed")


def splat(
    points: Tensor,
    colours: Tensor,
    labels: Tensor,
    projections: Tensor,
    radii: Tensor,
    size: tuple[int, int],
) -> tuple[Tensor, Tensor, Tensor]:
    sums = points.new_zeros(len(radii), *size, 5)
    keys = points.new_zeros(len(radii), *size, dtype=torch.int64)
    given = (tensor.contiguous() for tensor in (points, colours, labels, projections, radii))
    with torch.cuda.device_of(points):
        _splat[triton.cdiv(len(points), _BLOCK), len(radii)](
            *given, sums, keys, len(points), *size, _BLOCK
        )
    return sums[..., :4], sums[..., 4], keys
