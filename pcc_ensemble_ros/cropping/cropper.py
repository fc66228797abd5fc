"""The first step: splits a cloud into crops, and sets aside those too poor to complete."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from pcc_ensemble_ros.cropping.crops import Crops, PoorCrop, Witness
from pcc_ensemble_ros.cropping.framing import Crop, ShapeFraming, TrussFraming
from pcc_ensemble_ros.cropping.intake import standardised
from pcc_ensemble_ros.cropping.labelling import Method, Scene, inside, label
from pcc_ensemble_ros.cropping.measures import measure_crops
from pcc_ensemble_ros.cropping.viewpoint import AS_GIVEN, Viewpoint
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.ops.label_points import UNLABELLED
from pcc_ensemble_ros.ops.ray_density import ray_counts, ray_spacings
from pcc_ensemble_ros.ops.transfer import upload
from pcc_ensemble_ros.settings import Settings


@dataclass(frozen=True)
class Cropper:
    settings: Settings
    device: torch.device
    locate_camera: Callable[[Cloud], Viewpoint]
    method: Method
    framing: TrussFraming | ShapeFraming

    def __call__(self, cloud: Cloud) -> Crops:
        if not len(cloud):
            return Crops(cloud, AS_GIVEN, None, [], [], None, [])
        if cloud.colours is None and self.settings.crop.method == "learned":
            raise InputError(
                "the cloud has no colour, which finding trusses needs; give a coloured cloud, or "
                "set the crop method to box or none"
            )
        cloud = standardised(cloud, self.settings)
        viewpoint = self.locate_camera(cloud)
        arrays = [cloud.points, cloud.painted()]
        if cloud.labels is not None:
            arrays.append(cloud.labels.astype("i4"))
        points, colours, *user_labels = upload(arrays, self.device)
        scene = Scene(points, viewpoint.to_optical(points), colours)
        labels = label(scene, self.method, *user_labels)
        crops = self._split(scene, labels.points)

        judged = [(crop, self.framing.flaw(crop)) for crop in crops]
        usable = sorted((crop for crop, flaw in judged if not flaw), key=lambda c: c.measures.x)
        witness = Witness.of(None if user_labels else labels.plants, len(usable), self.device)
        return Crops(
            cloud,
            viewpoint,
            scene,
            indices=[crop.indices for crop in usable],
            spacings=[crop.spacing for crop in usable],
            batch=self.framing(scene, usable, witness) if usable else None,
            poor=[PoorCrop(crop.indices, flaw) for crop, flaw in judged if flaw],
            plants=labels.plants,
        )

    def _split(self, scene: Scene, labels: Tensor) -> list[Crop]:
        """A crop for each label, of its points outside the box to ignore."""
        labelled = (labels != UNLABELLED).nonzero()[:, 0]
        settings = self.settings.crop
        if settings.ignore_min != settings.ignore_max:
            ignored = inside(scene.optical[labelled], settings.ignore_min, settings.ignore_max)
            labelled = labelled[~ignored]
        if not len(labelled):
            return []
        numbers, order = labels[labelled].sort(stable=True)
        sizes = numbers.unique_consecutive(return_counts=True)[1].tolist()
        labelled = labelled[order]
        clouds = scene.optical.index_select(0, labelled).split(sizes)
        counts = torch.stack([ray_counts(cloud) for cloud in clouds])
        spacings = ray_spacings(counts)
        measures = measure_crops(clouds, counts, spacings)
        return list(map(Crop, labelled.split(sizes), clouds, spacings, measures))
