"""Presents a frame's crops to the networks: trusses in views, and plain shapes as samples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from pcc_ensemble_ros.cropping.crops import Batch, Samples, Witness
from pcc_ensemble_ros.cropping.labelling import Scene
from pcc_ensemble_ros.cropping.measures import Measures
from pcc_ensemble_ros.cropping.normalise import Normalisation, observe
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.ops.label_points import UNLABELLED

_MEASURED = 2048  # points of a crop that point networks read
_SHAPE_SAMPLES = 8192  # a hundredth of a shape's side apart


class Crop(NamedTuple):
    indices: Tensor  # (n,) into the scene
    points: Tensor  # (n, 3) in the optical frame
    spacing: Tensor  # between its rays
    measures: Measures


def _sample(clouds: Sequence[Tensor], count: int) -> Tensor:
    """(B, count, ...) of each cloud's rows, repeated if it has too few."""
    steps = torch.arange(count, device=clouds[0].device)
    return torch.stack([cloud.index_select(0, steps * len(cloud) // count) for cloud in clouds])


@dataclass(frozen=True)
class TrussFraming:
    profile: Profile

    def flaw(self, crop: Crop) -> str:
        return crop.measures.flaw(self.profile)

    def __call__(self, scene: Scene, crops: Sequence[Crop], witness: Witness) -> Batch:
        labels = torch.full_like(scene.optical[:, 0], UNLABELLED, dtype=torch.int16)
        for number, crop in enumerate(crops):
            labels.index_fill_(0, crop.indices, number)
        clouds = [crop.points for crop in crops]
        spacings = torch.stack([crop.spacing for crop in crops])
        observation, normalisation = observe(
            scene.optical, scene.colours, labels, clouds, self.profile, spacings
        )
        return Batch(normalisation, _sample(clouds, _MEASURED), observation, witness)


class ShapeFraming:
    def flaw(self, crop: Crop) -> str:
        """Shapes other than trusses may be of any size."""
        return ""

    def __call__(self, scene: Scene, crops: Sequence[Crop], witness: Witness) -> Batch:
        chosen = _sample([crop.indices for crop in crops], _SHAPE_SAMPLES)
        return Batch(
            Normalisation.identity(len(crops), chosen.device),
            _sample([crop.points for crop in crops], _MEASURED),
            Samples(scene.optical[chosen], scene.colours[chosen] / 255),
            witness,
        )
