"""A coloured cloud in, completed trusses out. The node and the command line both call this."""

from __future__ import annotations

from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch

from pcc_ensemble_ros.cores import FreeCores
from pcc_ensemble_ros.cropping.layers import warm_up_layers
from pcc_ensemble_ros.description.passing_stem import warm_up_passing_stem
from pcc_ensemble_ros.description.stem import warm_up_stem
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.networks.definition import load_definition
from pcc_ensemble_ros.networks.members import load_members
from pcc_ensemble_ros.networks.runner import Runtime, TorchRuntime
from pcc_ensemble_ros.ops.device import unused_gpu_notes
from pcc_ensemble_ros.ops.graphs import Graphed
from pcc_ensemble_ros.results import Result
from pcc_ensemble_ros.schema import checked
from pcc_ensemble_ros.settings import METRES, Settings
from pcc_ensemble_ros.simulation.practice import practice_cloud, practice_labels
from pcc_ensemble_ros.steps import (
    make_colour_check,
    make_completer,
    make_cropper,
    make_describer,
    make_reader,
    make_segmenting,
)
from pcc_ensemble_ros.stopwatch import Stopwatch

_SPARSE = 7  # every so many points of the practice cloud make a sparse one


class Pipeline:
    def __init__(self, settings: Settings | None = None, runtime: Runtime | None = None) -> None:
        """A `runtime` of your own takes the place of the settings' device and precision."""
        self._cores = FreeCores()
        self.settings = settings = checked(settings or Settings())
        runtime = runtime or TorchRuntime.of(settings)
        self.device = runtime.device
        self.dtype = runtime.dtype
        self.ensemble = load_definition(settings.ensemble)
        members = load_members(self.ensemble)
        self.criterion = members.criterion(self.ensemble.criterion_for(settings))

        segmenting = cache(partial(make_segmenting, settings.crop, runtime))
        self.cropper = make_cropper(settings, members, runtime, segmenting)
        self.reader = Graphed(make_reader(settings, members, runtime))
        self.completer = Graphed(make_completer(self.criterion, settings.points, members, runtime))
        self.describer = make_describer(settings, members, runtime, segmenting)
        self._check_colour = make_colour_check(settings)
        # Why something is slower than it could be.
        self.notes = (*unused_gpu_notes(settings.device, self.device), *runtime.notes)

    def _process(self, cloud: Cloud) -> Result:
        watch = Stopwatch(self.device)
        with watch.stage("crop"):
            crops = self.cropper(cloud)
        with watch.stage("read"):
            parts = self.reader(crops.batch)
        with watch.stage("complete"):
            surface = self.completer(crops.batch, parts)
        with watch.stage("describe"):
            result = self.describer(crops, parts, surface)
        return replace(result, timing_ms=watch.stop())

    def __call__(self, cloud: Cloud) -> Result:
        with torch.inference_mode(), self._cores.only():
            return self._check_colour(cloud, self._process(cloud), self._process)

    @torch.inference_mode()
    def warm_up(self) -> None:
        """Compile, record and check the fast paths, so that no real frame waits for them."""
        warm_up_stem()
        warm_up_passing_stem()
        warm_up_layers()
        cloud = practice_cloud()
        cloud = replace(cloud, points=cloud.points / METRES[self.settings.units])
        self(cloud)
        self(cloud.take(np.arange(0, len(cloud), _SPARSE)))  # it is drawn by other code
        self(replace(cloud, labels=practice_labels()))  # reaches the members whatever the cropper
        if self.device.type == "cuda":
            for step in self.reader, self.completer:
                self.notes += step.record(step.last_inputs) if step.last_inputs else ()
