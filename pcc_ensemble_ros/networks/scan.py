"""A network's input, with the searches that depend on it alone."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from pcc_ensemble_ros.ops.farthest import spread, take
from pcc_ensemble_ros.ops.nearest import nearest
from pcc_ensemble_ros.ops.neighbours import neighbours

_RELAXATIONS = 2
_WINDOW_RADII = 2.5  # a window's unit, in RMS distances of its points from its centre


class Windows(NamedTuple):
    """W overlapping parts of each of B clouds, each centred and scaled."""

    scan: Scan  # of B * W clouds
    centres: Tensor  # (B, W, 1, 3)
    scales: Tensor  # (B, W, 1, 1)

    def join(self, points: Tensor) -> Tensor:
        """(B, W * P, 3) from each window's (B * W, P, 3)."""
        local = points.unflatten(0, self.centres.shape[:2])
        return torch.addcmul(self.centres, local, self.scales).flatten(1, 2)


class Scan:
    """(B, N, 3) points, for any N. Members that are given the same scan share its searches."""

    def __init__(self, points: Tensor) -> None:
        self.given = points
        self._ordered = points[:, :0]
        self._neighbours: dict[tuple[int, int, int], Tensor] = {}
        self._windows: dict[tuple[int, int, int], Windows] = {}

    def points(self, count: int) -> Tensor:
        """(B, count, 3) in farthest-point order, so that each coarser level is a prefix."""
        if count > self._ordered.shape[1]:
            self._ordered = spread(self.given, count)
        return self._ordered[:, :count]

    def neighbours(self, centres: int, among: int, count: int) -> Tensor:
        """(B, centres, count) nearest of `points(among)` to each of `points(centres)`."""
        key = centres, among, count
        if key not in self._neighbours:
            self._neighbours[key] = neighbours(self.points(centres), self.points(among), count)
        return self._neighbours[key]

    def windows(self, count: int, among: int, size: int) -> Windows:
        """`count` windows of `size` points each, which cover `points(among)` evenly."""
        key = count, among, size
        if key not in self._windows:
            points = self.points(among)
            centres = _relaxed(self.points(count), points)
            local = take(points, neighbours(centres, points, size)) - centres[:, :, None]
            spreads = local.square().mean((2, 3), keepdim=True).mul(3).sqrt()
            scales = (_WINDOW_RADII * spreads).clamp_min(1e-6)
            scan = Scan((local / scales).flatten(0, 1))
            self._windows[key] = Windows(scan, centres[:, :, None], scales)
        return self._windows[key]


def _relaxed(centres: Tensor, points: Tensor) -> Tensor:
    """Rounds of k-means, as farthest points lie on the rim."""
    labels = torch.arange(centres.shape[1], device=points.device)[:, None]
    for _ in range(_RELAXATIONS):
        owns = (nearest(points, centres)[:, None] == labels).float()
        centres = (centres + owns @ points) / (1 + owns.sum(2, keepdim=True))
    return centres
