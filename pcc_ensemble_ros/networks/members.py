"""An ensemble's checkpoints, sorted by the job that each does."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.networks.definition import Definition, shipped_scale
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.networks.registry import LEARNERS, POINT_NETWORKS
from pcc_ensemble_ros.resources import find_weights
from pcc_ensemble_ros.settings import Criterion


@dataclass(frozen=True)
class Members:
    """Trussnets read fruit and stem, and can draw them. Point networks give only points.

    | Members | Readers | Combiner `auto` |
    |---|---|---|
    | Trussnets alone | Those | None |
    | Trussnets and point networks | Those trussnets | Ours |
    | Point networks of the camera's frame | `fruit_from` | Ours, if there are readers |
    | Other point networks | None: every crop is a plain shape | None |
    """

    trussnets: list[Checkpoint]
    point_networks: list[Checkpoint]
    readers: list[Checkpoint]
    combiner: Checkpoint | None
    frame: str  # in which the point networks work: see `fit_frames`
    uncertainty_scale: float  # NaN if it was never calibrated

    @property
    def chamfers(self) -> list[float]:
        """The training Chamfer distances of the trussnets, then of the point networks."""
        return [training_chamfer(member) for member in self.trussnets + self.point_networks]

    def criterion(self, asked: Criterion) -> Criterion:
        """Trussnets alone have agreed on their parts, which leaves `consensus` nothing to do."""
        if asked == "parts" and self.point_networks:
            raise InputError(
                "the criterion parts draws what trussnets read, and would leave the ensemble's "
                "point networks unused; take consensus"
            )
        return "parts" if asked == "consensus" and not self.point_networks else asked


def training_chamfer(member: Checkpoint) -> float:
    return member.description.training_chamfer or 1.0


def load_network(path: Path, kinds: Collection[str], refusal: str) -> Checkpoint:
    """A checkpoint of one of these `kinds`. The `refusal` ends the message for any other."""
    checkpoint = Checkpoint.load(path)
    if checkpoint.description.network not in kinds:
        raise InputError(f"{path} is a {checkpoint.description.network}, {refusal}")
    return checkpoint


def load_member(path: Path) -> Checkpoint:
    return load_network(path, LEARNERS, "which completes nothing")


def load_combiner(name_or_path: str) -> Checkpoint:
    return load_network(find_weights(name_or_path), ["combiner"], "not a combiner")


def frame_of(point_networks: Sequence[Checkpoint]) -> str:
    frames = sorted({member.description.normalisation for member in point_networks}) or ["camera"]
    if len(frames) > 1:
        raise InputError(
            f"the members were trained in different frames, {frames[0]} and {frames[1]}; "
            "train them on one data set"
        )
    return frames[0]


def profile_of(networks: Sequence[Checkpoint]) -> Profile:
    profiles = {network.description.profile for network in networks}
    if len(profiles) > 1:
        raise InputError("the trussnets have different profiles; train them on one data set")
    profile = profiles.pop()
    assert profile is not None
    return profile


def _by_architecture(checkpoints: Sequence[Checkpoint]) -> list[Checkpoint]:
    """So that those which can share a pass are neighbours."""
    return sorted(checkpoints, key=lambda checkpoint: checkpoint.description.architecture)


def load_members(definition: Definition) -> Members:
    loaded = [(path, load_member(Path(path))) for path in definition.members]
    point_networks = [each for _, each in loaded if each.description.network in POINT_NETWORKS]
    trussnets = [(path, each) for path, each in loaded if each.description.network == "trussnet"]
    frame = frame_of(point_networks)
    if trussnets and frame != "camera":
        raise InputError("a trussnet can only join networks trained in the camera's frame")

    readers = trussnets
    if not trussnets and frame == "camera":
        refusal = "but 'fruit_from' takes trussnets"
        readers = [(p, load_network(Path(p), ["trussnet"], refusal)) for p in definition.fruit_from]

    combiner = definition.combiner
    if combiner == "auto":
        combiner = "combiner" if readers else "none"  # ours knows only trusses

    scale = definition.uncertainty_scale or shipped_scale([path for path, _ in readers])
    return Members(
        trussnets=_by_architecture([each for _, each in trussnets]),
        point_networks=_by_architecture(point_networks),
        readers=_by_architecture([each for _, each in readers]),
        combiner=load_combiner(combiner) if point_networks and combiner != "none" else None,
        frame=frame,
        uncertainty_scale=scale or math.nan,
    )
