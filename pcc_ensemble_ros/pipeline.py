"""A coloured cloud in, completed trusses out. The node and the command line both call this."""

from __future__ import annotations

from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from pcc_ensemble_ros.cores import FreeCores
from pcc_ensemble_ros.cropping.colour_faults import colour_fault
from pcc_ensemble_ros.cropping.cropper import Cropper, Crops
from pcc_ensemble_ros.cropping.intake import standardised, why_empty
from pcc_ensemble_ros.cropping.layers import warm_up_layers
from pcc_ensemble_ros.cropping.normalise import Normalisation, observe
from pcc_ensemble_ros.describe import Findings, describe
from pcc_ensemble_ros.fruit.agreement import Agreement, agree
from pcc_ensemble_ros.fruit.solids import POINTS
from pcc_ensemble_ros.fruit.stem import warm_up_stem
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.networks.definition import load_definition
from pcc_ensemble_ros.networks.interface import Observation
from pcc_ensemble_ros.ops.device import choose_device, choose_dtype, unused_gpu_notes
from pcc_ensemble_ros.ops.graphs import Graphed
from pcc_ensemble_ros.ops.transfer import download
from pcc_ensemble_ros.plain_shape import plain_shape
from pcc_ensemble_ros.results import Rejection, Result, Truss
from pcc_ensemble_ros.schema import checked
from pcc_ensemble_ros.settings import METRES, Settings
from pcc_ensemble_ros.simulation.practice import practice_cloud, practice_labels
from pcc_ensemble_ros.stopwatch import Stopwatch
from pcc_ensemble_ros.surface.criteria import combine
from pcc_ensemble_ros.surface.members import Members
from pcc_ensemble_ros.surface.point_members import sample_crops
from pcc_ensemble_ros.surface.pool import Pool
from pcc_ensemble_ros.surface.surface import Surface, agreed_surface, pooled_surface


class Pipeline:
    def __init__(self, settings: Settings | None = None) -> None:
        self._cores = FreeCores()
        self.settings = settings = checked(settings or Settings())
        self.device = choose_device(settings.device)
        self.dtype = choose_dtype(settings.precision, self.device)
        self.ensemble = load_definition(settings.ensemble)
        self.criterion = self.ensemble.criterion_for(settings)
        self._members = members = Members(self.ensemble, self.device, self.dtype)
        self._cropper = Cropper(settings.crop, self.device, self.dtype, members)
        self._by_agreement = self.criterion == "consensus" and not members.points
        self._networks, self._surface = Graphed(self._run_networks), Graphed(self._run_criterion)
        self.notes = unused_gpu_notes(settings.device, self.device) + members.notes

    def __call__(self, cloud: Cloud) -> Result:
        with torch.inference_mode(), self._cores.only():
            result = self._process(cloud)
            if self.settings.crop.method != "learned":
                return result
            fault = colour_fault(cloud, result, self._process)
            return replace(result, warning=fault or result.warning)

    def _process(self, cloud: Cloud) -> Result:
        watch = Stopwatch(self.device)
        if not len(cloud):
            return Result(timing_ms=watch.stop(), warning=why_empty(cloud, self.settings))
        cloud = standardised(cloud, self.settings)
        crops = self._cropper(cloud)
        watch.lap("crop")
        complete = self._trusses if self._members.voters else self._shapes
        findings, usable, poor = download(
            (complete(crops, watch) if crops.usable else (), crops.usable, crops.poor)
        )

        trusses: list[Truss] = []
        rejected = [
            Rejection(cloud.take(at), why) for at, why in zip(poor, crops.flaws, strict=True)
        ]
        for index, crop in enumerate(map(cloud.take, usable)):
            row, scale = tree_map(itemgetter(index), findings), self.ensemble.uncertainty_scale
            if (
                truss := describe(row, crop, scale)
                if self._members.voters
                else plain_shape(row, crop)
            ):
                trusses.append(replace(truss, id=len(trusses)))
            else:
                rejected.append(Rejection(crop, "no fruit of its own, or too little in sight"))
        watch.lap("describe")
        return Result(
            trusses, rejected, watch.stop(), "" if trusses else why_empty(cloud, self.settings)
        )

    def _run_networks(self, view: Observation, measured: Tensor) -> tuple[Agreement, list[Tensor]]:
        members = self._members
        assert members.voters
        drawn = POINTS if members.drawing_voters and not self._by_agreement else 0
        agreement = agree(members.voters(view, drawn), len(members.voters))
        return agreement, members.points(measured) if members.points else []

    def _run_criterion(
        self,
        agreement: Agreement,
        clouds: list[Tensor],
        measured: Tensor,
        view: Observation,
        frames: Normalisation,
    ) -> Surface:
        count = self.settings.points
        if self._by_agreement:
            return agreed_surface(agreement, view, frames, count)
        return pooled_surface(
            agreement, clouds, measured, view, frames, self._members, self.criterion, count
        )

    def _trusses(self, crops: Crops, watch: Stopwatch) -> Findings:
        view, frames = observe(
            crops.points, crops.colours, crops.labels, crops.clouds, crops.spacings
        )
        measured = sample_crops(crops.clouds)
        watch.lap("normalise")
        agreement, clouds = self._networks(view, measured)
        watch.lap("members")
        surface = self._surface(agreement, clouds, measured, view, frames)
        watch.lap("criterion")
        return Findings.of(
            crops.viewpoint.in_input_frame(frames), agreement, surface, view.view.colour
        )

    def _shapes(self, crops: Crops, watch: Stopwatch) -> Any:
        """With no trussnet there is no fruit to read, and every crop is completed."""
        members, measured = self._members, sample_crops(crops.clouds)
        assert members.points
        pool = Pool.of(members.points(measured), members.chamfers, measured)
        watch.lap("members")
        pool = combine(self.criterion, pool, self.settings.points, members.combiner)
        watch.lap("criterion")
        errors = (
            pool.per_point(pool.chamfers).expand_as(pool.usable) * self.ensemble.uncertainty_scale
        )
        return crops.viewpoint.from_optical(pool.points), errors, pool.usable

    @torch.inference_mode()
    def warm_up(self) -> None:
        """Compile, record and check the fast paths, so that no real frame waits for them."""
        warm_up_stem()
        warm_up_layers()
        cloud = practice_cloud()
        cloud = replace(cloud, points=cloud.points / METRES[self.settings.units])
        self(cloud)
        self(cloud.take(np.arange(0, len(cloud), 7)))  # a sparse cloud is drawn by other code
        self(replace(cloud, labels=practice_labels()))  # reaches the members whatever the cropper
        if self.device.type != "cuda":
            return
        if self._members.points:
            example = torch.from_numpy(practice_cloud().points[None, ::7]).to(self.device)
            self.notes += self._members.points.stack(example)
        for stage in self._networks, self._surface:
            self.notes += stage.record(stage.last_inputs) if stage.last_inputs else ()
