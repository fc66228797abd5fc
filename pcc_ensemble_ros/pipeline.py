"""A coloured cloud in, completed trusses out. The node and the command line both call this."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from pcc_ensemble_ros.ensemble.agreement import agree
from pcc_ensemble_ros.ensemble.criteria import Pool, combine
from pcc_ensemble_ros.ensemble.definition import load_definition
from pcc_ensemble_ros.ensemble.members import Members
from pcc_ensemble_ros.ensemble.point_members import sample_crops
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.networks.trussnet_surface import POINTS
from pcc_ensemble_ros.ops.device import choose_device, choose_dtype
from pcc_ensemble_ros.perception.cropping import Cropper, Crops
from pcc_ensemble_ros.perception.describe import Findings, describe
from pcc_ensemble_ros.perception.intake import standardised, why_empty
from pcc_ensemble_ros.perception.normalise import observe
from pcc_ensemble_ros.perception.plain_shape import plain_shape
from pcc_ensemble_ros.perception.results import Rejection, Result, Truss
from pcc_ensemble_ros.perception.sight import look_at
from pcc_ensemble_ros.perception.surface import Surface, bare_surface, joined
from pcc_ensemble_ros.perception.vetting import vet
from pcc_ensemble_ros.perception.viewpoint import AS_GIVEN, Viewpoint, find_viewpoint
from pcc_ensemble_ros.schema import checked
from pcc_ensemble_ros.settings import METRES, Settings
from pcc_ensemble_ros.simulation.practice import practice_cloud
from pcc_ensemble_ros.stopwatch import Stopwatch


class _Scene(NamedTuple):
    viewpoint: Viewpoint
    optical: Tensor
    colours: Tensor
    crops: Crops
    clouds: list[Cloud]  # the usable crops, as they were given


class Pipeline:
    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings = checked(settings or Settings())
        self.device = choose_device(settings.device)
        self.dtype = choose_dtype(settings.precision, self.device)
        self.ensemble = load_definition(settings.ensemble)
        self.criterion = self.ensemble.criterion_for(settings)
        self._members = members = Members(self.ensemble, self.device, self.dtype)
        if settings.crop.method == "learned" and not members.needs_camera:
            raise InputError(
                f"the ensemble {settings.ensemble} was not trained on a camera's views; set the "
                "crop method to none or box"
            )
        self._cropper = Cropper(settings.crop, self.device, self.dtype, bool(members.voters))

    @torch.inference_mode()
    def __call__(self, cloud: Cloud) -> Result:
        watch = Stopwatch(self.device)
        if not len(cloud):
            return Result(timing_ms=watch.stop())
        cloud = standardised(cloud, self.settings)
        scene = self._crop(cloud)
        rejected = [Rejection(cloud.take(at.cpu().numpy()), why) for at, why in scene.crops.poor]
        watch.lap("crop")
        if not scene.clouds:
            return Result([], rejected, watch.stop(), why_empty(cloud, self.settings))
        found = (self._trusses if self._members.voters else self._shapes)(scene, watch)
        for crop, truss in zip(scene.clouds, found, strict=True):
            if truss is None:
                rejected.append(Rejection(crop, "no fruit of its own, or too little in sight"))
        watch.lap("describe")
        trusses = [replace(truss, id=index) for index, truss in enumerate(filter(None, found))]
        return Result(trusses, rejected, watch.stop())

    def _crop(self, cloud: Cloud) -> _Scene:
        learned = self.settings.crop.method == "learned"
        if learned and cloud.colours is None:
            raise InputError(
                "the cloud has no colour, which finding trusses needs; give a coloured cloud, or "
                "set the crop method to box or none"
            )
        viewpoint = AS_GIVEN
        if self._members.needs_camera:
            viewpoint = find_viewpoint(cloud.points, camera_needed=learned)
        points, colours = (
            torch.from_numpy(a).to(self.device) for a in (cloud.points, cloud.painted())
        )
        optical = viewpoint.to_optical(points)
        given = (
            None
            if cloud.labels is None
            else torch.from_numpy(cloud.labels.astype("i4")).to(self.device)
        )
        crops = self._cropper(points, optical, colours, given)
        clouds = [cloud.take(crop.cpu().numpy()) for crop in crops.usable]
        return _Scene(viewpoint, optical, colours, crops, clouds)

    def _trusses(self, scene: _Scene, watch: Stopwatch) -> list[Truss | None]:
        members, optical, crops = self._members, scene.optical, scene.crops
        assert members.voters
        view, frames = observe(
            optical, scene.colours, crops.labels, [optical[c] for c in crops.usable]
        )
        watch.lap("normalise")
        completion = members.voters(view)
        clouds = members.points(sample_crops(optical, crops.usable)) if members.points else []
        watch.lap("members")

        agreement = agree(completion, len(members.voters))
        sight = look_at(agreement.points, view)
        accepted, usable = vet(agreement, sight, frames)
        surfaces = [bare_surface(frames.from_metres(c), agreement, accepted, view) for c in clouds]
        if members.drawing_voters:
            surfaces.insert(0, Surface(agreement.points, agreement.parts, sight, usable))
        surface = joined(surfaces)
        counts = [POINTS] * members.drawing_voters + [cloud.shape[1] for cloud in clouds]
        pool = Pool(surface.points, surface.kept, counts, members.chamfers)
        points, kept = combine(self.criterion, pool, self.settings.points)
        surface = surface._replace(points=points, kept=kept)
        watch.lap("criterion")

        frames, scale = scene.viewpoint.in_input_frame(frames), self.ensemble.uncertainty_scale
        findings = Findings(frames, agreement, surface, view.view.colour, accepted)
        return [describe(findings, row, crop, scale) for row, crop in enumerate(scene.clouds)]

    def _shapes(self, scene: _Scene, watch: Stopwatch) -> list[Truss | None]:
        """With no trussnet there is no fruit to read, and every crop is completed."""
        assert self._members.points
        clouds = self._members.points(sample_crops(scene.optical, scene.crops.usable))
        watch.lap("members")
        pool = Pool.of(clouds, self._members.chamfers)
        points, kept = combine(self.criterion, pool, self.settings.points)
        watch.lap("criterion")
        errors = pool.per_point(pool.chamfers) * self.ensemble.uncertainty_scale
        return [
            plain_shape(row[keep], errors[keep], crop)
            for row, keep, crop in zip(
                scene.viewpoint.from_optical(points), kept, scene.clouds, strict=True
            )
        ]

    def warm_up(self) -> None:
        """Compile and cache the kernels, so that the first real frame does not wait for them."""
        cloud = practice_cloud()
        self(replace(cloud, points=cloud.points / METRES[self.settings.units]))
