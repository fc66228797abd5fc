"""Runs the point networks of an ensemble on a batch of clouds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import groupby
from operator import itemgetter

import torch
from torch import Tensor, nn

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.networks.layers import freeze
from pcc_ensemble_ros.networks.scan import Scan
from pcc_ensemble_ros.ops.chamfer import chamfer
from pcc_ensemble_ros.surface.point_frames import fit_frames
from pcc_ensemble_ros.surface.stacking import Stacked

SAMPLED = 2048
_TOLERANCE = 0.03  # of a cloud's spread; 16-bit rounding can change which points get sampled
Pass = Callable[[Scan], list[Tensor]]


def sample_crops(crops: Sequence[Tensor]) -> Tensor:
    """(B, SAMPLED, 3) of each (n, 3) crop's points, repeated if it has too few."""
    steps = torch.arange(SAMPLED, device=crops[0].device)
    return torch.stack([crop.index_select(0, steps * len(crop) // SAMPLED) for crop in crops])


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
        self._architectures = [checkpoint.description.architecture for checkpoint in checkpoints]
        self._passes: list[Pass] = [_alone(network) for network in self._networks]

    def __call__(self, partial: Tensor) -> list[Tensor]:
        """Each member's (B, P, 3) completions of (B, N, 3) clouds, in the same frame as these."""
        frames = fit_frames(partial, self.frame)
        scan = Scan(frames.from_metres(partial))
        return [frames.to_metres(points) for run in self._passes for points in run(scan)]

    def stack(self, example: Tensor) -> tuple[str, ...]:
        """Run neighbours of one architecture as one pass. Returns why not, if that fails."""
        groups = groupby(zip(self._architectures, self._networks, strict=True), itemgetter(0))
        alike = [[network for _, network in group] for _, group in groups]
        separate, expected = self._passes, self(example)
        try:
            self._passes = [
                Stacked(group) if len(group) > 1 else _alone(group[0]) for group in alike
            ]
            apart = torch.stack(
                [chamfer(a, b).mean() for a, b in zip(self(example), expected, strict=True)]
            )
            if apart.max() < _TOLERANCE * example.std(1).max():
                return ()
            cause = "they differ from the members alone"
        except Exception as error:  # an operation that torch cannot batch
            cause = f"{error!r:.200}"
        self._passes = separate
        return (f"batched passes are off: {cause}",)


def _alone(network: nn.Module) -> Pass:
    return lambda scan: [network(scan).points]
