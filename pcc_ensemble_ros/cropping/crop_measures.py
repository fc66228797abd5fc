"""Where a crop lies, and whether it is fit to complete."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

_FEWEST_POINTS = 25
_WIDEST_GAP = 0.008  # metres between points: three of them across a cherry tomato
_LARGEST_SIZE = 0.9  # metres; beyond it a cherry tomato is under a cell of the view


class Measures(NamedTuple):
    x: float  # of the centroid
    in_view: float  # points
    size: float
    gap: float

    def flaw(self) -> str:
        if self.in_view < _FEWEST_POINTS:
            return f"too few points: {self.in_view:.0f} in view, and {_FEWEST_POINTS} are needed"
        if self.size > _LARGEST_SIZE:
            return (
                f"too large for one truss: {self.size:.2f} m across, and {_LARGEST_SIZE} m is "
                "the limit"
            )
        if self.gap > _WIDEST_GAP:
            return (
                f"too sparse: points lie {self.gap:.3f} m apart, and {_WIDEST_GAP} m is the limit"
            )
        return ""


def measure_crops(clouds: Sequence[Tensor], counts: Tensor, spacings: Tensor) -> list[Measures]:
    """From (n, 3) crops and their rays' histograms and spacings, in one wait for a GPU."""
    columns = [cloud.T.contiguous() for cloud in clouds]
    x, _, z = torch.stack([each.mean(1) for each in columns]).T
    sizes = torch.stack([each.amax(1) - each.amin(1) for each in columns])[:, :2].amax(1)
    table = torch.stack([x, counts.sum((1, 2)).float(), sizes, spacings * z], dim=1)
    return [Measures(*row) for row in table.tolist()]
