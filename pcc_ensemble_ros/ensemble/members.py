"""Runs all members on all crops, with one batched pass for each architecture."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import torch
from torch import Tensor, nn

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.networks.interface import Completion, Observation
from pcc_ensemble_ros.networks.registry import LEARNERS
from pcc_ensemble_ros.networks.trussnet import Votes
from pcc_ensemble_ros.networks.trussnet_surface import complete


def load_member(path: Path) -> Checkpoint:
    checkpoint = Checkpoint.load(path)
    if checkpoint.description.network not in LEARNERS:
        raise InputError(f"{path} is a {checkpoint.description.network}, which completes nothing")
    return checkpoint


def _architecture(checkpoint: Checkpoint) -> str:
    return f"{checkpoint.description.network} {checkpoint.description.sizes}"


def _stacked(checkpoints: list[Checkpoint]) -> nn.Module:
    """One network with the weights of all, which its convolutions read as groups."""
    network = checkpoints[0].build()
    for name, weight in network.named_parameters():
        weight.data = torch.cat([checkpoint.weights[name].float() for checkpoint in checkpoints])
    return network


class Members:
    def __init__(
        self, checkpoints: Sequence[Checkpoint], device: torch.device, dtype: torch.dtype
    ) -> None:
        ordered = sorted(checkpoints, key=_architecture)
        self._networks = [
            _stacked(list(group)).to(device, dtype) for _, group in groupby(ordered, _architecture)
        ]
        self.chamfers = torch.tensor(
            [c.description.training_chamfer or 1.0 for c in ordered], device=device
        )
        self._phases = (torch.arange(len(ordered), device=device) + 0.5) / len(ordered)

    def __len__(self) -> int:
        return len(self.chamfers)

    def __call__(self, observation: Observation) -> Completion:
        crops = len(observation.distance)

        def by_crop(values: tuple[Tensor, ...]) -> Tensor:
            if len(values) == 1:
                return values[0]
            return torch.cat([v.unflatten(0, (crops, -1)) for v in values], dim=1).flatten(0, 1)

        passes = [network(observation) for network in self._networks]
        votes = Votes(*map(by_crop, zip(*passes, strict=True)))
        distance = observation.distance.repeat_interleave(len(self))
        return complete(votes, distance, self._phases.repeat(crops))
