"""Splits a cloud into crops, and sets aside those too poor to complete."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from pcc_ensemble_ros.cropping.crop_measures import measure_crops
from pcc_ensemble_ros.cropping.learned_cropper import LearnedCropper
from pcc_ensemble_ros.cropping.viewpoint import AS_GIVEN, Viewpoint, find_viewpoint
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.networks.registry import CROPPERS
from pcc_ensemble_ros.ops.label_points import UNLABELLED
from pcc_ensemble_ros.ops.ray_density import ray_counts, ray_spacings
from pcc_ensemble_ros.ops.transfer import upload
from pcc_ensemble_ros.resources import find_weights
from pcc_ensemble_ros.settings import CropSettings
from pcc_ensemble_ros.surface.members import Members

_MOST_LABELS = 100


class Crops(NamedTuple):
    viewpoint: Viewpoint
    points: Tensor  # (N, 3) the whole cloud, in the optical frame
    colours: Tensor
    labels: Tensor  # (N,) int16 index into `usable`, or UNLABELLED
    usable: list[Tensor]  # the indices of each crop's points, from left to right
    clouds: list[Tensor]  # (n, 3) those points
    spacings: Tensor  # their `ray_spacings`
    poor: list[Tensor]
    flaws: list[str]  # of each poor one


class Cropper:
    def __init__(
        self, settings: CropSettings, device: torch.device, dtype: torch.dtype, members: Members
    ) -> None:
        if settings.method == "learned" and not members.needs_camera:
            raise InputError(
                "the ensemble was not trained on a camera's views; set the crop method to none "
                "or box"
            )
        self._settings, self._device, self._needs_camera = settings, device, members.needs_camera
        # Shapes other than trusses may be of any size.
        self._judges = bool(members.voters)
        self._learned = None
        if settings.method == "learned":
            path = find_weights(settings.weights)
            checkpoint = Checkpoint.load(path)
            if checkpoint.description.network not in CROPPERS:
                raise InputError(f"{path} is a {checkpoint.description.network}, not a segmenter")
            self._learned = LearnedCropper(checkpoint.build().to(device, dtype), settings.max_range)

    def _label(
        self, points: Tensor, optical: Tensor, colours: Tensor, given: Tensor | None = None
    ) -> Tensor:
        """Of a user's `given` labels, several values are one truss each. With one, the crop method
        works on the points that have it.
        """
        mask = None if given is None else given != 0
        if given is not None and mask is not None:
            names, numbers = given[mask].unique(return_inverse=True)
            if len(names) > _MOST_LABELS:
                raise InputError(
                    f"the mask has {len(names)} values, and {_MOST_LABELS} trusses are the limit"
                )
            if len(names) > 1:
                return (
                    torch.full_like(given, UNLABELLED)
                    .masked_scatter_(mask, numbers.to(given.dtype))
                    .short()
                )
        if self._learned:
            labels = self._learned(optical, colours, mask)
        elif self._settings.method == "box":
            low, high = map(points.new_tensor, (self._settings.box_min, self._settings.box_max))
            labels = ((points >= low) & (points <= high)).all(1).short() - 1
        else:
            labels = torch.zeros(len(points), dtype=torch.int16, device=points.device)
        return labels if mask is None else labels.masked_fill_(~mask, UNLABELLED)

    def __call__(self, cloud: Cloud) -> Crops:
        if self._learned and cloud.colours is None:
            raise InputError(
                "the cloud has no colour, which finding trusses needs; give a coloured cloud, or "
                "set the crop method to box or none"
            )
        viewpoint = find_viewpoint(cloud, bool(self._learned)) if self._needs_camera else AS_GIVEN
        mask = [] if cloud.labels is None else [cloud.labels.astype("i4")]
        points, colours, *given = upload([cloud.points, cloud.painted(), *mask], self._device)
        optical = viewpoint.to_optical(points)
        labels = self._label(points, optical, colours, *given)
        labelled = (labels != UNLABELLED).nonzero()[:, 0]
        if not len(labelled):
            return Crops(viewpoint, optical, colours, labels, [], [], optical[:0, 0], [], [])
        found, order = labels[labelled].sort(stable=True)
        sizes, labelled = found.unique_consecutive(return_counts=True)[1].tolist(), labelled[order]
        crops, clouds = labelled.split(sizes), optical.index_select(0, labelled).split(sizes)

        counts = torch.stack([ray_counts(cloud) for cloud in clouds])
        spacings = ray_spacings(counts)
        measures = measure_crops(clouds, counts, spacings)
        flaws = [measure.flaw() if self._judges else "" for measure in measures]
        usable = sorted((i for i, f in enumerate(flaws) if not f), key=lambda i: measures[i].x)
        for index, crop in enumerate(crops):
            labels.index_fill_(0, crop, UNLABELLED if flaws[index] else usable.index(index))
        return Crops(
            viewpoint,
            optical,
            colours,
            labels,
            usable=[crops[index] for index in usable],
            clouds=[clouds[index] for index in usable],
            spacings=spacings[usable],
            poor=[crop for crop, flaw in zip(crops, flaws, strict=True) if flaw],
            flaws=[flaw for flaw in flaws if flaw],
        )
