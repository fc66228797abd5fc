"""Farthest-point sampling."""

from __future__ import annotations

import numpy as np
import torch
from numba import njit
from torch import Tensor

from pcc_ensemble_ros.ops.backend import MOST_HELD, backend, triton_kernels


def farthest(points: Tensor, count: int, weights: Tensor | None = None) -> Tensor:
    """(B, count) indices into (B, N, 3): the first point, then always the one farthest from all
    so far. Any prefix is therefore a sample too. Past N points, the order repeats.

    (B, N) `weights` multiply each point's squared distance, and the heaviest point is the first.
    """
    points, distinct = points.detach().float(), min(count, points.shape[1])
    weights = torch.ones_like(points[..., 0]) if weights is None else weights
    if backend(points) == "cpu":
        columns = torch.cat([points.mT, weights[:, None]], dim=1)
        order = torch.from_numpy(_farthest(columns.numpy(), distinct))
    elif backend(points) == "triton" and points.shape[1] <= MOST_HELD:
        order = triton_kernels().farthest(points, distinct, weights)
    else:
        order = farthest_plain(points, distinct, weights)
    return order.repeat(1, -(-count // distinct))[:, :count]


def take(values: Tensor, indices: Tensor) -> Tensor:
    """(B, ..., C) rows of (B, N, C) at (B, ...) indices."""
    first = torch.arange(len(values), device=values.device)[:, None] * values.shape[1]
    rows = values.flatten(0, 1).index_select(0, (indices.flatten(1) + first).flatten())
    return rows.view(*indices.shape, -1)


def spread(points: Tensor, count: int) -> Tensor:
    """(B, count, 3) evenly spread points of (B, N, 3)."""
    return take(points, farthest(points, count))


def farthest_plain(points: Tensor, count: int, weights: Tensor) -> Tensor:
    order, gaps = [weights.argmax(1, keepdim=True)], torch.full_like(points[..., 0], torch.inf)
    for _ in range(1, count):
        gaps = gaps.minimum((points - take(points, order[-1])).square().sum(-1) * weights)
        gaps = gaps.scatter(1, order[-1], -1)  # so that duplicates are each taken once
        order.append(gaps.argmax(1, keepdim=True))
    return torch.cat(order, dim=1)


@njit(cache=True, nogil=True)
def _farthest(columns: np.ndarray, count: int) -> np.ndarray:
    size = columns.shape[2]
    order = np.zeros((len(columns), count), np.int64)
    for b in range(len(columns)):
        xs, ys, zs = columns[b, 0], columns[b, 1], columns[b, 2]
        weights = columns[b, 3]
        order[b, 0] = weights.argmax()
        # Positive floats order as their bits do, and only integer maxima vectorise.
        gaps, last = np.full(size, np.inf, np.float32).view(np.int32), np.int32(order[b, 0])
        for step in range(1, count):
            x, y, z, widest = xs[last], ys[last], zs[last], np.int32(0)
            gaps[last] = -1
            for i in range(size):
                dx, dy, dz = xs[i] - x, ys[i] - y, zs[i] - z
                bits = np.float32((dx * dx + dy * dy + dz * dz) * weights[i]).view(np.int32)
                gap = min(gaps[i], np.int32(bits & 0x7FFFFFFF))
                gaps[i], widest = gap, max(widest, gap)
            last = np.int32(size - 1)
            for i in range(size):
                last = np.minimum(last, np.int32(i) if gaps[i] == widest else np.int32(size - 1))
            order[b, step] = last
    return order
