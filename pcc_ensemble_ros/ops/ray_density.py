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


def ray_counts(points: Tensor) -> Tensor:
    """A square histogram of (N, 3) points over y / z (rows) and x / z."""
    if backend(points) == "cpu":
        return torch.from_numpy(_count(points.contiguous().numpy()))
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
def _count(points: np.ndarray) -> np.ndarray:
    counts = np.zeros((_SIDE, _SIDE), np.int64)
    edge, bins = np.float32(WIDEST_TANGENT), np.float32(BINS_PER_TANGENT)
    for i in range(len(points)):
        column = (points[i, 0] / points[i, 2] + edge) * bins
        row = (points[i, 1] / points[i, 2] + edge) * bins
        if 0 <= column < _SIDE and 0 <= row < _SIDE and points[i, 2] > NEAREST_DEPTH:
            counts[np.uint32(row), np.uint32(column)] += 1
    return counts
