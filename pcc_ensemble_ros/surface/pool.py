"""The members' clouds side by side, and samples of them."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from pcc_ensemble_ros.ops.backend import constant
from pcc_ensemble_ros.ops.farthest import take

_ABSURD = 1e8
_GOLDEN = (5**0.5 - 1) / 2


class Pool(NamedTuple):
    """For B shapes, T points: one member's after another's."""

    points: Tensor  # (B, T, 3)
    usable: Tensor  # (B, T)
    counts: Sequence[int]  # each member's share of T
    chamfers: Tensor  # each member's training Chamfer distance
    measured: Tensor  # (B, N, 3) the input

    @classmethod
    def of(cls, clouds: Sequence[Tensor], chamfers: Tensor, measured: Tensor) -> Pool:
        points = torch.cat(list(clouds), dim=1)
        counts = [cloud.shape[1] for cloud in clouds]
        usable = points.abs().amax(-1) < _ABSURD
        return cls(torch.where(usable[..., None], points, 0), usable, counts, chamfers, measured)

    @property
    def sizes(self) -> Tensor:
        return constant(tuple(self.counts), self.points.device)

    def without(self, unusable: Tensor) -> Pool:
        return self._replace(usable=self.usable & ~unusable)

    def per_point(self, values: Tensor) -> Tensor:
        """(..., T) from (..., members)."""
        columns = zip(values.split(1, dim=-1), self.counts, strict=True)
        return torch.cat([column.expand(*column.shape[:-1], n) for column, n in columns], dim=-1)

    def kept(self) -> list[Tensor]:
        """Each shape's usable points."""
        return [points[usable] for points, usable in zip(self.points, self.usable, strict=True)]

    def clouds(self) -> list[tuple[Tensor, Tensor]]:
        """Each member's points, and which of them are usable."""
        parts = (values.split(list(self.counts), dim=1) for values in (self.points, self.usable))
        return list(zip(*parts, strict=True))


def resample(points: Tensor, weights: Tensor, count: int) -> Tensor:
    """(B, count, 3) drawn in proportion to (B, T) weights, repeats allowed. Any prefix is fair."""
    running = (weights + 1e-12).double().cumsum(1)
    steps = torch.arange(1, count + 1, device=points.device, dtype=torch.float64)
    # Bare golden steps would beat with trussnet's golden spirals, and take one side of each fruit.
    marks = (steps * _GOLDEN + (-_clocks(count, points.device)).exp() / steps) % 1
    return take(points, torch.searchsorted(running, marks * running[:, -1:]))


@cache  # for good, as a CUDA graph keeps only its address
def _clocks(count: int, device: torch.device) -> Tensor:
    """The seed is fixed, so that a frame always gives the same cloud."""
    with torch.inference_mode(False):
        return (
            torch.empty(count).exponential_(generator=torch.Generator().manual_seed(0)).to(device)
        )


@cache
def shuffled(count: int, device: torch.device) -> Tensor:
    return _clocks(count, device).argsort()


def draw(weights: Tensor, count: int) -> Tensor:
    """(B, at most count) indices, in the order drawn without replacement by (B, T) weights."""
    # The first arrivals of exponential clocks are such a sample.
    arrivals = _clocks(weights.shape[1], weights.device) / weights
    return arrivals.topk(min(count, weights.shape[1]), largest=False).indices


def as_mask(indices: Tensor, usable: Tensor) -> Tensor:
    return torch.zeros_like(usable).scatter_(1, indices, True) & usable
