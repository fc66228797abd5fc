"""The members' own clouds, from which a criterion makes one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from pcc_ensemble_ros.cropping.crops import Batch
from pcc_ensemble_ros.cropping.normalise import fit_frames
from pcc_ensemble_ros.fruit.parts import of_parts
from pcc_ensemble_ros.fruit.reader import Parts
from pcc_ensemble_ros.fruit.solids import draw_proposals
from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.networks.members import frame_of
from pcc_ensemble_ros.networks.runner import Runtime

TRUSSNET_POINTS = 4096


class MemberCloud(NamedTuple):
    points: Tensor  # (B, P, 3) in each crop's normalised frame
    usable: Tensor  # (B, P)


Source = Callable[[Batch, Parts], list[MemberCloud]]


@dataclass(frozen=True)
class TrussNetSource:
    """Each trussnet draws what it read. Only its points on accepted parts are usable."""

    cell: float

    def __call__(self, batch: Batch, parts: Parts) -> list[MemberCloud]:
        assert parts.proposals
        return [
            MemberCloud(drawing.points, of_parts(parts.findings.accepted, drawing.parts))
            for drawing in draw_proposals(parts.proposals, self.cell, TRUSSNET_POINTS)
        ]


class PointSource:
    """Point networks, each of which completes the measured points."""

    def __init__(self, checkpoints: Sequence[Checkpoint], runtime: Runtime) -> None:
        self.frame = frame_of(checkpoints)
        self._networks = runtime.load(checkpoints)

    def complete(self, measured: Tensor) -> list[Tensor]:
        """Each member's (B, P, 3) completions of (B, N, 3) clouds, in the same frame as these."""
        frames = fit_frames(measured, self.frame)
        return [frames.to_metres(each) for each in self._networks(frames.from_metres(measured))]

    def __call__(self, batch: Batch, parts: Parts) -> list[MemberCloud]:
        clouds = map(batch.normalisation.from_metres, self.complete(batch.measured))
        return [
            MemberCloud(each, torch.ones_like(each[..., 0], dtype=torch.bool)) for each in clouds
        ]
