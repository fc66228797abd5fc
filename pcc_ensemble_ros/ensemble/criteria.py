"""The rules for making one cloud out of the members' clouds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor

Criterion = Literal["aggregation", "uniform", "performance"]


class Pool(NamedTuple):
    """The members' clouds of B shapes, one member's after another's."""

    points: Tensor  # (B, T, 3)
    usable: Tensor  # (B, T)
    counts: Sequence[int]  # each member's share of T
    chamfers: Tensor  # each member's training Chamfer distance

    @classmethod
    def of(cls, clouds: Sequence[Tensor], chamfers: Tensor) -> Pool:
        points = torch.cat(list(clouds), dim=1)
        usable = torch.ones_like(points[..., 0], dtype=torch.bool)
        return cls(points, usable, [cloud.shape[1] for cloud in clouds], chamfers)

    def per_point(self, values: Tensor) -> Tensor:
        """(T,) from a value for each member."""
        return torch.cat([value.expand(n) for value, n in zip(values, self.counts, strict=True)])


def combine(criterion: Criterion, pool: Pool, count: int) -> tuple[Tensor, Tensor]:
    """The pool's points, and a mask of those to keep."""
    if criterion == "aggregation" or count >= pool.usable.shape[1]:
        return pool.points, pool.usable
    weights = torch.ones_like(pool.chamfers)
    if criterion == "performance":
        # The thesis's formula would favour the worse members; its text asks for the inverse.
        weights = 1 / (pool.chamfers * pool.chamfers.new_tensor(pool.counts))
    return pool.points, _sample(pool.usable, pool.per_point(weights), count)


def _sample(usable: Tensor, weights: Tensor, count: int) -> Tensor:
    # The first arrivals of exponential clocks are a weighted sample without replacement. The
    # seed is fixed, so that a frame always gives the same cloud.
    clocks = torch.empty(len(weights)).exponential_(generator=torch.Generator().manual_seed(0))
    order = (clocks.to(usable.device) / weights).argsort()
    arrivals = usable[:, order]
    kept = torch.empty_like(arrivals)
    kept[:, order] = arrivals & (arrivals.cumsum(1) <= count)
    return kept
