"""Each point's nearest point in another cloud."""

from __future__ import annotations

import numpy as np
import torch
from numba import njit
from torch import Tensor

from pcc_ensemble_ros.ops.backend import backend, triton_kernels
from pcc_ensemble_ros.ops.farthest import take

_TILE = 1024  # queries that stay in the first cache while all the others pass
_PLAIN_PAIRS = 2**26  # held at once


def nearest(points: Tensor, among: Tensor) -> Tensor:
    """(B, N) index into (B, M, 3) `among` for each of (B, N, 3) `points`."""
    points, among = points.detach().float(), among.detach().float()
    if backend(points) == "triton":
        return triton_kernels().nearest(points, among)
    if backend(points) == "plain":
        return nearest_plain(points, among)
    arrays = points.mT.contiguous().numpy(), among.contiguous().numpy()
    return torch.from_numpy(_nearest(*arrays)).long()


def squared_gaps(points: Tensor, among: Tensor) -> Tensor:
    """(B, N) squared distance to the nearest of `among`, with gradients for both clouds."""
    return (points - take(among, nearest(points, among))).square().sum(-1)


def squared_table(points: Tensor, among: Tensor) -> Tensor:
    """(B, N, M) squared distances, by differences: the dot-product form loses millimetres."""
    x, y, z = (points[..., axis, None] - among[:, None, :, axis] for axis in range(3))
    return (x * x).addcmul(y, y).addcmul(z, z)


def in_pieces(points: Tensor, among: Tensor) -> tuple[Tensor, ...]:
    """`points`, split so that each piece's table of distances fits in memory."""
    return points.split(max(_PLAIN_PAIRS // among[..., 0].numel(), 1), dim=1)


def nearest_plain(points: Tensor, among: Tensor) -> Tensor:
    pieces = in_pieces(points, among)
    return torch.cat([squared_table(piece, among).argmin(-1) for piece in pieces], dim=1)


@njit(cache=True, nogil=True, fastmath={"contract"}, inline="always")
def squared(dx: float, dy: float, dz: float) -> float:
    return dx * dx + dy * dy + dz * dz


@njit(cache=True, nogil=True, fastmath={"contract"})
def _nearest(columns: np.ndarray, among: np.ndarray) -> np.ndarray:
    found = np.zeros((len(columns), columns.shape[2]), np.int32)
    last = among.shape[1] - 1
    for b in range(len(columns)):
        for start in range(0, columns.shape[2], _TILE):
            tile = slice(start, start + _TILE)
            xs, ys, zs = columns[b, 0][tile], columns[b, 1][tile], columns[b, 2][tile]
            best, index = np.full(len(xs), np.inf, np.float32).view(np.uint32), found[b][tile]
            # The queries fill the vector lanes, and meet two of the others on each pass.
            for j in range(0, last + 1, 2):
                first, second = np.int32(j), np.int32(min(j + 1, last))
                ax, ay, az = among[b, first, 0], among[b, first, 1], among[b, first, 2]
                bx, by, bz = among[b, second, 0], among[b, second, 1], among[b, second, 2]
                for i in range(len(xs)):
                    one = np.float32(squared(xs[i] - ax, ys[i] - ay, zs[i] - az)).view(np.uint32)
                    two = np.float32(squared(xs[i] - bx, ys[i] - by, zs[i] - bz)).view(np.uint32)
                    gap, which, before = min(one, two), second if two < one else first, best[i]
                    # Indices only grow, so a maximum spares the masked store that AVX2 is slow at.
                    index[i] = max(index[i], which if gap < before else np.int32(0))
                    best[i] = min(gap, before)
    return found
