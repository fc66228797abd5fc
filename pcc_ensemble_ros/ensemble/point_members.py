"""Runs the point networks of an ensemble on a batch of clouds."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.networks.layers import freeze
from pcc_ensemble_ros.networks.scan import Scan
from pcc_ensemble_ros.perception.point_frames import fit_frames

SAMPLED = 2048


def sample_crops(points: Tensor, crops: Sequence[Tensor]) -> Tensor:
    """(B, SAMPLED, 3) of the points that each crop indexes, repeated if it has too few."""
    steps = torch.arange(SAMPLED, device=points.device)
    return points[torch.stack([crop[steps * len(crop) // SAMPLED] for crop in crops])]


class PointMembers:
    def __init__(
        self, checkpoints: Sequence[Checkpoint], device: torch.device, dtype: torch.dtype
    ) -> None:
        self.frame, *others = sorted({c.description.normalisation for c in checkpoints})
        if others:
            raise InputError(
                f"the members were trained in different frames, {self.frame} and {others[0]}; "
                "train them on one data set"
            )
        self._networks = [checkpoint.build().to(device) for checkpoint in checkpoints]
        for network in self._networks:
            freeze(network, dtype)

    def __call__(self, partial: Tensor) -> list[Tensor]:
        """Each member's (B, P, 3) completions of (B, N, 3) clouds, in the same frame as these."""
        frames = fit_frames(partial, self.frame)
        scan = Scan(frames.from_metres(partial))
        return [frames.to_metres(network(scan).points) for network in self._networks]
