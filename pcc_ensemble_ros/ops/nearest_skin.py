"""The sphere whose skin is nearest to each point."""

from __future__ import annotations

import numpy as np
import torch
from numba import njit
from torch import Tensor

from pcc_ensemble_ros.ops.backend import backend


def nearest_skin(points: Tensor, centres: Tensor, radii: Tensor, usable: Tensor) -> Tensor:
    """(B, N) index for (B, N, 3) points among (B, K) spheres; 0 where none of them is `usable`."""
    if backend(points) != "cpu":
        return nearest_skin_plain(points, centres, radii, usable)
    arrays = [each.contiguous().numpy() for each in (points.mT, centres, radii, usable)]
    return torch.from_numpy(_nearest_skin(*arrays)).long()


def nearest_skin_plain(points: Tensor, centres: Tensor, radii: Tensor, usable: Tensor) -> Tensor:
    gaps = (torch.cdist(points, centres) - radii[:, None]).abs()
    return torch.where(usable[:, None], gaps, torch.inf).argmin(-1)


@njit(cache=True, nogil=True, error_model="numpy")
def _nearest_skin(
    columns: np.ndarray, centres: np.ndarray, radii: np.ndarray, usable: np.ndarray
) -> np.ndarray:
    found = np.zeros((len(columns), columns.shape[2]), np.int32)
    for row in range(len(columns)):
        xs, ys, zs = columns[row, 0], columns[row, 1], columns[row, 2]
        nearest = found[row]
        least_gap = np.full(len(xs), np.inf, np.float32)
        for sphere in np.flatnonzero(usable[row]):
            x, y, z = centres[row, sphere]
            radius = radii[row, sphere]
            for i in range(len(xs)):
                gap = abs(np.sqrt((xs[i] - x) ** 2 + (ys[i] - y) ** 2 + (zs[i] - z) ** 2) - radius)
                if gap < least_gap[i]:
                    least_gap[i] = gap
                    nearest[i] = sphere
    return found
