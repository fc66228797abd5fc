"""How densely a cloud's rays lie, which an unorganised cloud does not state."""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from numba import njit
from torch import Tensor

from pcc_ensemble_ros.ops.backend import backend
from pcc_ensemble_ros.ops.rasterize import NEAREST_DEPTH

WIDEST_TANGENT = 2
BINS_PER_TANGENT = 32
_SIDE = 2 * WIDEST_TANGENT * BINS_PER_TANGENT
_BLOCK = 256


def ray_counts(points: Tensor) -> Tensor:
    """A square histogram of (N, 3) points over y / z (rows) and x / z."""
    if backend(points) == "cpu":
        return torch.from_numpy(_count(points.contiguous().view(-1).numpy()))
    return ray_counts_plain(points)


def ray_spacings(counts: Tensor) -> Tensor:
    """(B,) tangents between neighbouring rays, from B histograms. Each is judged by the bin in
    which a typical point lies.
    """
    bins = counts.flatten(1)
    if backend(bins) == "cpu":  # a GPU would rather sort the empty bins than wait for their count
        bins = torch.from_numpy(bins.numpy()[:, bins.numpy().any(0)])
    ordered = F.pad(bins, (1, 0), value=1).sort().values
    running = ordered.cumsum(1)
    typical = ordered.gather(1, torch.searchsorted(running, (running[:, -1:] + 1) // 2))
    return typical[:, 0].rsqrt() / BINS_PER_TANGENT


def ray_counts_plain(points: Tensor) -> Tensor:
    bins = (points[:, :2] / points[:, 2:] + WIDEST_TANGENT) * BINS_PER_TANGENT
    inside = ((bins >= 0) & (bins < _SIDE)).all(1) & (points[:, 2] > NEAREST_DEPTH)
    columns, rows = (bins.long() * inside[:, None]).unbind(1)
    counts = rows.new_zeros(_SIDE**2).index_add_(0, columns.add(rows, alpha=_SIDE), inside.long())
    return counts.view(_SIDE, _SIDE)


@njit(cache=True, nogil=True, error_model="numpy")
def _bin(flat: np.ndarray, out: np.ndarray) -> None:
    """Out of view is one bin past the last. It has no branches, so that it vectorises."""
    edge, bins, side = np.float32(WIDEST_TANGENT), np.float32(BINS_PER_TANGENT), np.float32(_SIDE)
    for i in range(len(flat) // 3):
        x, y, z = flat[np.uint64(3 * i)], flat[np.uint64(3 * i + 1)], flat[np.uint64(3 * i + 2)]
        column, row = (x / z + edge) * bins, (y / z + edge) * bins
        seen = (column >= 0) & (column < side) & (row >= 0) & (row < side)
        seen &= z > np.float32(NEAREST_DEPTH)
        out[i] = np.int32(np.floor(row) * side + np.floor(column) if seen else side * side)


@njit(cache=True, nogil=True)
def _count(flat: np.ndarray) -> np.ndarray:
    counts, bins = np.zeros(_SIDE**2 + 1, np.int64), np.empty(_BLOCK, np.uint32)
    for first in range(0, len(flat), 3 * _BLOCK):
        block = flat[first : first + 3 * _BLOCK]
        _bin(block, bins)
        for i in range(len(block) // 3):
            counts[bins[i]] += 1
    return counts[:-1].reshape(_SIDE, _SIDE)
