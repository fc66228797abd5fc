"""Runs all trussnets on all crops, with one batched pass for each architecture."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor, nn

from pcc_ensemble_ros.fruit.solids import POINTS, complete
from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.networks.interface import Completion, Observation
from pcc_ensemble_ros.networks.trussnet import Votes


def _stacked(checkpoints: list[Checkpoint]) -> nn.Module:
    """One network with the weights of all, which its convolutions read as groups."""
    network = checkpoints[0].build()
    for name, weight in network.named_parameters():
        weight.data = torch.cat([checkpoint.weights[name].float() for checkpoint in checkpoints])
    return network


class Voters:
    def __init__(
        self, checkpoints: Sequence[Checkpoint], device: torch.device, dtype: torch.dtype
    ) -> None:
        """Checkpoints of one architecture share a pass if they are next to one another."""
        groups = groupby(checkpoints, lambda checkpoint: checkpoint.description.architecture)
        self._networks = [_stacked(list(group)).to(device, dtype) for _, group in groups]
        self._phases = (torch.arange(len(checkpoints), device=device) + 0.5) / len(checkpoints)

    def __len__(self) -> int:
        return len(self._phases)

    def __call__(self, observation: Observation, count: int = POINTS) -> Completion:
        """Each member draws `count` points a crop."""
        crops = len(observation.distance)

        def by_crop(values: tuple[Tensor, ...]) -> Tensor:
            if len(values) == 1:
                return values[0]
            return torch.cat([v.unflatten(0, (crops, -1)) for v in values], dim=1).flatten(0, 1)

        passes = [network(observation) for network in self._networks]
        votes = Votes(*map(by_crop, zip(*passes, strict=True)))
        distance = observation.distance.repeat_interleave(len(self))
        return complete(votes, distance, self._phases.repeat(crops), count)
