"""What the cropper hands to the later steps."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pcc_ensemble_ros.cropping.labelling import Scene
from pcc_ensemble_ros.cropping.linking import Plants
from pcc_ensemble_ros.cropping.normalise import Normalisation
from pcc_ensemble_ros.cropping.organs import MOST_ORGANS
from pcc_ensemble_ros.cropping.viewpoint import Viewpoint
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.networks.linker import A_FRUIT
from pcc_ensemble_ros.networks.observation import Observation
from pcc_ensemble_ros.networks.segmenter import FRUIT

_SURE_FRUIT = 0.85
_NOWHERE = -10.0  # metres


class Samples(NamedTuple):
    """Of B plain shapes, which have no view."""

    points: Tensor  # (B, N, 3)
    colours: Tensor  # (B, N, 3) from 0 to 1


class Witness(NamedTuple):
    """The linker's word on which fruits are real, for each of B crops. Its sizes never vary."""

    centres: Tensor  # (B, K, 3) of those it is sure of; the rest lie far behind the camera
    consulted: Tensor  # (B,) false where a user's mask or box chose the crop

    @classmethod
    def of(cls, plants: Plants | None, crops: int, device: torch.device) -> Witness:
        centres = torch.full((MOST_ORGANS[FRUIT], 3), _NOWHERE, device=device)
        if plants is not None:
            sure = plants.centres[plants.is_fruit & (plants.kinds[:, A_FRUIT] > _SURE_FRUIT)]
            centres[: len(sure)] = sure
        consulted = torch.full((crops,), plants is not None, device=device)
        return cls(centres.expand(crops, -1, -1), consulted)


class Batch(NamedTuple):
    """A frame's B usable crops, from left to right, in tensors of a fixed size."""

    normalisation: Normalisation  # between each crop's frame and the camera's optical frame
    measured: Tensor  # (B, N, 3) what point networks read, in the optical frame
    evidence: Observation | Samples  # against which completed points are held
    witness: Witness


class PoorCrop(NamedTuple):
    indices: Tensor
    flaw: str


class Crops(NamedTuple):
    cloud: Cloud  # the input, in metres and sRGB
    viewpoint: Viewpoint
    scene: Scene | None  # None if the cloud is empty
    indices: list[Tensor]  # of each usable crop's points
    spacings: list[Tensor]  # between each usable crop's rays
    batch: Batch | None  # None if there is no usable crop
    poor: list[PoorCrop]
    plants: Plants | None = None  # None if the segmenter did not look

    @property
    def up(self) -> np.ndarray:
        """(3,) in the input's frame. Where TF does not give it, the camera is taken as upright."""
        _, image_down, _ = self.viewpoint.axes
        return -image_down if self.cloud.up is None else self.cloud.up
