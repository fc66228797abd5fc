"""An ensemble's networks, loaded and sorted by what they give."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import nn

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.fruit.voters import Voters
from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.networks.definition import Definition
from pcc_ensemble_ros.networks.layers import freeze
from pcc_ensemble_ros.networks.registry import LEARNERS, POINT_NETWORKS
from pcc_ensemble_ros.ops.kernel_check import enable_kernels
from pcc_ensemble_ros.resources import find_weights
from pcc_ensemble_ros.surface.point_members import PointMembers


def load_member(path: Path) -> Checkpoint:
    checkpoint = Checkpoint.load(path)
    if checkpoint.description.network not in LEARNERS:
        raise InputError(f"{path} is a {checkpoint.description.network}, which completes nothing")
    return checkpoint


def _by_kind(paths: tuple[str, ...]) -> tuple[list[Checkpoint], list[Checkpoint]]:
    loaded = sorted((load_member(Path(p)) for p in paths), key=lambda c: c.description.architecture)
    voters = [c for c in loaded if c.description.network not in POINT_NETWORKS]
    return voters, [c for c in loaded if c.description.network in POINT_NETWORKS]


def load_combiner(path: Path, device: torch.device, dtype: torch.dtype) -> nn.Module:
    checkpoint = Checkpoint.load(path)
    if checkpoint.description.network != "combiner":
        raise InputError(f"{path} is a {checkpoint.description.network}, not a combiner")
    freeze(network := checkpoint.build().to(device), dtype)
    return network


class Members:
    """Trussnets vote for fruit and stem, and draw them. Point networks give only points."""

    def __init__(self, definition: Definition, device: torch.device, dtype: torch.dtype) -> None:
        self.notes = list(enable_kernels(device))  # why a fast path has stepped aside
        voters, others = _by_kind(definition.members)
        self.drawing_voters = len(voters)
        self.chamfers = torch.tensor(
            [c.description.training_chamfer or 1.0 for c in voters + others], device=device
        )
        self.points = PointMembers(others, device, dtype) if others else None
        self.needs_camera = self.points is None or self.points.frame == "camera"
        if voters and not self.needs_camera:
            raise InputError("a trussnet can only join networks trained in the camera's frame")
        if self.needs_camera and not voters:
            voters, unfit = _by_kind(definition.fruit_from)
            if unfit:
                raise InputError(
                    f"'fruit_from' takes trussnets, not {unfit[0].description.network}"
                )
        self.voters = Voters(voters, device, dtype) if voters else None
        self.combiner = None
        if (
            self.points
            and definition.combiner != "none"
            and (self.voters or definition.combiner != "auto")
        ):
            name = "combiner" if definition.combiner == "auto" else definition.combiner
            self.combiner = load_combiner(find_weights(name), device, dtype)
