"""What the cropper hands to the later steps."""

from __future__ import annotations

from typing import NamedTuple

from torch import Tensor

from pcc_ensemble_ros.cropping.labelling import Scene
from pcc_ensemble_ros.cropping.normalise import Normalisation
from pcc_ensemble_ros.cropping.viewpoint import Viewpoint
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.networks.observation import Observation


class Samples(NamedTuple):
    """Of B plain shapes, which have no view."""

    points: Tensor  # (B, N, 3)
    colours: Tensor  # (B, N, 3) from 0 to 1


class Batch(NamedTuple):
    """A frame's B usable crops, from left to right, in tensors of a fixed size."""

    normalisation: Normalisation  # between each crop's frame and the camera's optical frame
    measured: Tensor  # (B, N, 3) what point networks read, in the optical frame
    evidence: Observation | Samples  # against which completed points are held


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
