"""The thesis's rules for making one cloud out of the members' clouds."""

from __future__ import annotations

from typing import Literal

import torch
from torch import Tensor

Criterion = Literal["aggregation", "uniform", "performance"]


def select(criterion: Criterion, usable: Tensor, chamfers: Tensor, count: int) -> Tensor:
    """Which of the `usable` (B, members, P) points to keep, as a mask of that shape.

    `chamfers` holds each member's training Chamfer distance.
    """
    if criterion == "aggregation" or count >= usable[0].numel():
        return usable
    # The thesis's formula would favour the worse members; its text asks for the inverse.
    weights = 1 / chamfers if criterion == "performance" else torch.ones_like(chamfers)
    # The first arrivals of exponential clocks are a weighted sample without replacement. The
    # seed is fixed, so that a frame always gives the same cloud.
    clocks = torch.empty(usable.shape[1:]).exponential_(generator=torch.Generator().manual_seed(0))
    order = (clocks.to(usable.device) / weights[:, None]).flatten().argsort()
    arrivals = usable.flatten(1)[:, order]
    kept = torch.empty_like(arrivals)
    kept[:, order] = arrivals & (arrivals.cumsum(1) <= count)
    return kept.view_as(usable)
