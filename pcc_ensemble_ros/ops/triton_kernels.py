"""The searches as Triton kernels: one launch each, where plain torch needs hundreds or a table."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

_QUERIES, _OTHERS = 64, 64


@triton.jit
def _load(cloud: tl.tensor, rows: tl.tensor, count: tl.tensor) -> tuple:
    """x, y and z of some rows of an (N, 3) cloud."""
    real = rows < count
    x = tl.load(cloud + 3 * rows, real, other=0.0)
    y = tl.load(cloud + 3 * rows + 1, real, other=0.0)
    z = tl.load(cloud + 3 * rows + 2, real, other=0.0)
    return x, y, z


@triton.jit
def _squared_to(x: tl.tensor, y: tl.tensor, z: tl.tensor, point: tl.tensor) -> tl.tensor:
    dx, dy, dz = x - tl.load(point), y - tl.load(point + 1), z - tl.load(point + 2)
    squared = dx * dx + dy * dy + dz * dz
    return tl.where(squared < 1e38, squared, 1e38)  # NaN too, so that an index stays in range


@triton.jit(do_not_specialize=["size", "count"])
def _farthest(
    points: tl.tensor,
    weights: tl.tensor,
    order: tl.tensor,
    size: tl.tensor,
    count: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    cloud, rows = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    points += cloud * size * 3
    x, y, z = _load(points, rows, size)
    weight = tl.load(weights + cloud * size + rows, rows < size, other=-1.0)
    gaps = tl.where(rows < size, float("inf"), -2.0)
    last = tl.minimum(tl.argmax(weight, 0), size - 1)
    for step in range(count):
        tl.store(order + cloud * count + step, last)
        reached = tl.minimum(gaps, _squared_to(x, y, z, points + 3 * last) * weight)
        gaps = tl.where(rows < size, tl.where(rows == last, -1.0, reached), -2.0)
        last = tl.minimum(tl.argmax(gaps, 0), size - 1)


@triton.jit(do_not_specialize=["size", "others"])
def _nearest(
    points: tl.tensor,
    among: tl.tensor,
    found: tl.tensor,
    size: tl.tensor,
    others: tl.tensor,
    QUERIES: tl.constexpr,
    OTHERS: tl.constexpr,
) -> None:
    program, tiles = tl.program_id(0), tl.cdiv(size, QUERIES)
    cloud, rows = (program // tiles).to(tl.int64), program % tiles * QUERIES + tl.arange(0, QUERIES)
    x, y, z = _load(points + cloud * size * 3, rows, size)
    best, index = tl.full([QUERIES], float("inf"), tl.float32), tl.zeros([QUERIES], tl.int32)
    for start in range(0, others, OTHERS):
        columns = start + tl.arange(0, OTHERS)
        u, v, w = _load(among + cloud * others * 3, columns, others)
        dx, dy, dz = x[:, None] - u[None, :], y[:, None] - v[None, :], z[:, None] - w[None, :]
        table = dx * dx + dy * dy + dz * dz
        table = tl.where((columns[None, :] < others) & (table < 1e38), table, float("inf"))
        least, column = tl.min(table, 1, return_indices=True)
        index = tl.where(least < best, start + column, index)
        best = tl.where(least < best, least, best)
    tl.store(found + cloud * size + rows, index, rows < size)


@triton.jit(do_not_specialize=["size", "others", "count"])
def _neighbours(
    points: tl.tensor,
    among: tl.tensor,
    found: tl.tensor,
    size: tl.tensor,
    others: tl.tensor,
    count: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    query, rows = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    x, y, z = _load(among + query // size * others * 3, rows, others)
    gaps = tl.where(rows < others, _squared_to(x, y, z, points + 3 * query), float("inf"))
    for rank in range(count):
        row = tl.argmin(gaps, 0)
        tl.store(found + query * count + rank, row)
        gaps = tl.where(rows == row, float("inf"), gaps)


@triton.jit(do_not_specialize=["size", "most"])
def _cluster(
    centres: tl.tensor,
    reaches: tl.tensor,
    z_weights: tl.tensor,
    priorities: tl.tensor,
    clusters: tl.tensor,
    size: tl.tensor,
    most: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    first, rows = tl.program_id(0).to(tl.int64) * size, tl.arange(0, BLOCK)
    x, y, z = _load(centres + 3 * first, rows, size)
    priority = tl.load(priorities + first + rows, rows < size, other=0.0)
    z_weight = tl.load(z_weights + first + rows, rows < size, other=1.0)
    joined = tl.zeros([BLOCK], tl.int32) + most
    for cluster in range(most):
        seed = first + tl.minimum(tl.argmax(priority, 0), size - 1)
        reach = tl.load(reaches + seed)
        dx = x - tl.load(centres + 3 * seed)
        dy = y - tl.load(centres + 3 * seed + 1)
        dz = (z - tl.load(centres + 3 * seed + 2)) * tl.minimum(z_weight, tl.load(z_weights + seed))
        claimed = (priority > 0) & (dx * dx + dy * dy + dz * dz <= reach * reach)
        joined = tl.where(claimed, cluster, joined)
        priority = tl.where(claimed, 0.0, priority)
    tl.store(clusters + first + rows, joined, rows < size)


def _holding(size: int) -> dict[str, int]:
    block = triton.next_power_of_2(max(size, 32))
    return {"BLOCK": block, "num_warps": min(max(block // 256, 1), 16)}


def _indices(like: Tensor, *shape: int) -> Tensor:
    return torch.empty(shape, dtype=torch.int64, device=like.device)


@torch.library.custom_op("pcc_ensemble::farthest", mutates_args=())
def farthest(points: Tensor, count: int, weights: Tensor) -> Tensor:
    order, size = _indices(points, len(points), count), points.shape[1]
    with torch.cuda.device_of(points):
        _farthest[(len(points),)](
            points.contiguous(), weights.contiguous(), order, size, count, **_holding(size)
        )
    return order


@torch.library.custom_op("pcc_ensemble::nearest", mutates_args=())
def nearest(points: Tensor, among: Tensor) -> Tensor:
    found, size = _indices(points, *points.shape[:2]), points.shape[1]
    programs = len(points) * triton.cdiv(size, _QUERIES)
    with torch.cuda.device_of(points):
        _nearest[(programs,)](
            points.contiguous(), among.contiguous(), found, size, among.shape[1], _QUERIES, _OTHERS
        )
    return found


@torch.library.custom_op("pcc_ensemble::neighbours", mutates_args=())
def neighbours(points: Tensor, among: Tensor, count: int) -> Tensor:
    found, size, others = (
        _indices(points, *points.shape[:2], count),
        points.shape[1],
        among.shape[1],
    )
    with torch.cuda.device_of(points):
        _neighbours[(len(points) * size,)](
            points.contiguous(), among.contiguous(), found, size, others, count, **_holding(others)
        )
    return found


def cluster_votes(
    centres: Tensor, reaches: Tensor, z_weights: Tensor, priorities: Tensor, most: int
) -> Tensor:
    clusters, size = _indices(centres, *priorities.shape), centres.shape[1]
    given = (tensor.contiguous() for tensor in (centres, reaches, z_weights, priorities))
    with torch.cuda.device_of(centres):
        _cluster[(len(centres),)](*given, clusters, size, most, **_holding(size))
    return clusters


def _search_members_as_more_clouds(search: torch.library.CustomOpDef) -> None:
    def rule(info: Any, dimensions: tuple[int | None, ...], *arguments: Any) -> tuple[Tensor, int]:
        def flat(value: Any, dimension: int | None) -> Any:
            if not isinstance(value, Tensor):
                return value
            if dimension is None:
                return value.expand(info.batch_size, *value.shape).flatten(0, 1)
            return value.movedim(dimension, 0).flatten(0, 1)

        return search(*map(flat, arguments, dimensions)).unflatten(0, (info.batch_size, -1)), 0

    search.register_vmap(rule)


for _search in farthest, nearest, neighbours:
    _search_members_as_more_clouds(_search)
