"""Each point's k nearest points, without sorting whole rows of distances."""

from __future__ import annotations

import numpy as np
import torch
from numba import njit
from torch import Tensor

from pcc_ensemble_ros.ops.backend import MOST_HELD, backend, triton_kernels
from pcc_ensemble_ros.ops.nearest import in_pieces, squared, squared_table

_LANES = 64


def neighbours(points: Tensor, among: Tensor, count: int) -> Tensor:
    """(B, N, count) indices into (B, M, 3) `among`, nearest first; at most M of them."""
    points, among, count = (
        points.detach().float(),
        among.detach().float(),
        min(count, among.shape[1]),
    )
    if backend(points) == "triton" and among.shape[1] <= MOST_HELD:
        return triton_kernels().neighbours(points, among, count)
    if backend(points) != "cpu" or count > _LANES:
        return neighbours_plain(points, among, count)
    arrays = points.contiguous().numpy(), among.mT.contiguous().numpy()
    return torch.from_numpy(_neighbours(*arrays, count))


def neighbours_plain(points: Tensor, among: Tensor, count: int) -> Tensor:
    tables = (squared_table(piece, among) for piece in in_pieces(points, among))
    return torch.cat([table.topk(count, largest=False).indices for table in tables], dim=1)


@njit(cache=True, nogil=True, inline="always")
def _count_below(values: np.ndarray, length: int, limit: int) -> np.int32:
    below = np.int32(0)
    for i in range(length):
        below = np.int32(below + np.int32(values[i] < limit))
    return below


@njit(cache=True, nogil=True, fastmath={"contract"})
def _neighbours(points: np.ndarray, columns: np.ndarray, count: int) -> np.ndarray:
    """Lays a query's distances out in 64 columns. The k-th least of the columns' minima bounds
    the k-th distance, so only k columns need reading, and few more than k values need ranking.
    """
    size = columns.shape[2]
    rows = -(-size // _LANES)
    found = np.empty((len(points), points.shape[1], count), np.int64)
    gaps = np.full(rows * _LANES, 0x7FFFFFFF, np.uint32)  # the bits of positive floats
    least, keys = np.empty(_LANES, np.uint32), np.empty(rows * _LANES + 1, np.int64)
    for b in range(len(points)):
        xs, ys, zs = columns[b, 0], columns[b, 1], columns[b, 2]
        for q in range(points.shape[1]):
            x, y, z = points[b, q, 0], points[b, q, 1], points[b, q, 2]
            for i in range(size):
                bits = np.float32(squared(xs[i] - x, ys[i] - y, zs[i] - z)).view(np.uint32)
                gaps[i] = bits & 0x7FFFFFFF
            for lane in range(_LANES):
                least[lane] = gaps[lane]
            for row in range(1, rows):
                for lane in range(_LANES):
                    least[lane] = min(least[lane], gaps[np.uint32(row * _LANES + lane)])
            bound = np.uint32(0)
            for lane in range(_LANES):
                within = _count_below(least, _LANES, least[lane]) < count
                bound = max(bound, least[lane] if within else np.uint32(0))
            held = 0
            for lane in range(_LANES):
                if least[lane] <= bound:
                    for i in range(lane, size, _LANES):
                        gap = gaps[np.uint32(i)]
                        keys[np.uint32(held)] = np.int64(gap) << 32 | i
                        held += gap <= bound
            if held > _LANES:  # many equal distances
                keys[:held].sort()
                held = count
            for i in range(held):
                rank = _count_below(keys, held, keys[i])
                if rank < count:
                    found[b, q, rank] = keys[i] & 0xFFFFFFFF
    return found
