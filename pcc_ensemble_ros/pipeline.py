"""A coloured cloud in, completed trusses out. The node and the command line both call this."""

from __future__ import annotations

from pathlib import Path

import torch

from pcc_ensemble_ros.ensemble.agreement import agree
from pcc_ensemble_ros.ensemble.criteria import select
from pcc_ensemble_ros.ensemble.definition import load_definition
from pcc_ensemble_ros.ensemble.members import Members, load_member
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.ops.device import choose_device, fastest_dtype
from pcc_ensemble_ros.perception.cropping import Cropper
from pcc_ensemble_ros.perception.describe import Findings, describe
from pcc_ensemble_ros.perception.normalise import observe
from pcc_ensemble_ros.perception.results import Rejection, Result
from pcc_ensemble_ros.perception.sight import look_at
from pcc_ensemble_ros.perception.vetting import vet
from pcc_ensemble_ros.perception.viewpoint import find_viewpoint
from pcc_ensemble_ros.schema import checked
from pcc_ensemble_ros.settings import Settings
from pcc_ensemble_ros.simulation.practice import practice_cloud
from pcc_ensemble_ros.stopwatch import Stopwatch


class Pipeline:
    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings = checked(settings or Settings())
        self.device = choose_device(settings.device)
        automatic = settings.precision == "auto"
        self.dtype = fastest_dtype(self.device) if automatic else getattr(torch, settings.precision)
        self.ensemble = load_definition(settings.ensemble)
        self.criterion = (
            self.ensemble.criterion if settings.criterion == "auto" else settings.criterion
        )
        checkpoints = [load_member(Path(member)) for member in self.ensemble.members]
        self._members = Members(checkpoints, self.device, self.dtype)
        self._cropper = Cropper(settings.crop, self.device, self.dtype)

    @torch.inference_mode()
    def __call__(self, cloud: Cloud) -> Result:
        watch = Stopwatch(self.device)
        if not len(cloud):
            return Result(timing_ms=watch.stop())
        learned = self.settings.crop.method == "learned"
        if learned and cloud.colours is None:
            raise InputError(
                "the cloud has no colour, which finding trusses needs; give a coloured cloud, or "
                "set the crop method to box or none"
            )
        viewpoint = find_viewpoint(cloud.points, camera_needed=learned)
        points, colours = (
            torch.from_numpy(a).to(self.device) for a in (cloud.points, cloud.painted())
        )
        optical = viewpoint.to_optical(points)
        crops = self._cropper(points, optical, colours)
        rejected = [Rejection(cloud.take(crop.cpu().numpy()), why) for crop, why in crops.poor]
        watch.lap("crop")
        if not crops.usable:
            return Result([], rejected, watch.stop())

        observation, frames = observe(
            optical, colours, crops.labels, [optical[c] for c in crops.usable]
        )
        watch.lap("normalise")
        completion = self._members(observation)
        watch.lap("members")
        agreement = agree(completion, len(self._members))
        sight = look_at(agreement.points, observation)
        accepted, usable = vet(agreement, sight, frames)
        kept = select(self.criterion, usable, self._members.chamfers, self.settings.points)
        watch.lap("criterion")

        frames = viewpoint.in_input_frame(frames)
        findings = Findings(frames, agreement, sight, observation.view.colour, accepted, kept)
        trusses = []
        for index, indices in enumerate(crops.usable):
            crop = cloud.take(indices.cpu().numpy())
            if truss := describe(findings, index, crop, self.ensemble.uncertainty_scale):
                trusses.append(truss)
            else:
                rejected.append(Rejection(crop, "no fruit of its own, or too little in sight"))
        watch.lap("describe")
        return Result(trusses, rejected, watch.stop())

    def warm_up(self) -> None:
        """Compile and cache the kernels, so that the first real frame does not wait for them."""
        self(practice_cloud())
