"""Where a crop lies, and whether a trussnet can read it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from pcc_ensemble_ros.networks.profile import Profile

_FEWEST_POINTS = 25


class Measures(NamedTuple):
    x: float  # of the centroid
    in_view: float  # points
    size: float  # metres across
    gap: float  # metres between points

    def flaw(self, profile: Profile) -> str:
        if self.in_view < _FEWEST_POINTS:
            return f"too few points: {self.in_view:.0f} in view, and {_FEWEST_POINTS} are needed"
        if self.size > profile.largest_crop:
            return f"too large for one truss: over {profile.largest_crop:g} m across"
        if self.gap > profile.widest_gap:
            return f"too sparse: its points lie over {profile.widest_gap * 1e3:g} mm apart"
        return ""


def measure_crops(clouds: Sequence[Tensor], counts: Tensor, spacings: Tensor) -> list[Measures]:
    """From (n, 3) crops and their rays' histograms and spacings, in one wait for a GPU."""
    columns = [cloud.T.contiguous() for cloud in clouds]
    x, _, z = torch.stack([each.mean(1) for each in columns]).T
    width, height, _ = torch.stack([each.amax(1) - each.amin(1) for each in columns]).T
    table = torch.stack([x, counts.sum((1, 2)).float(), width.maximum(height), spacings * z], dim=1)
    return [Measures(*row) for row in table.tolist()]
