"""Builds the pipeline's four steps. Everything that varies is chosen here, once."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import torch

from pcc_ensemble_ros.cropping.colour_faults import check_colour
from pcc_ensemble_ros.cropping.cropper import Cropper
from pcc_ensemble_ros.cropping.crops import Batch
from pcc_ensemble_ros.cropping.framing import ShapeFraming, TrussFraming
from pcc_ensemble_ros.cropping.labelling import Method, as_one, by_box, by_segmenter
from pcc_ensemble_ros.cropping.segmenting import Segmenting
from pcc_ensemble_ros.cropping.viewpoint import AS_GIVEN, find_viewpoint
from pcc_ensemble_ros.description.cut_evidence import CutCalibration
from pcc_ensemble_ros.description.cutter import CloseUpCutter, StalkNet, no_cuts
from pcc_ensemble_ros.description.describer import Describer
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.fruit.reader import Parts, TrussReader, read_nothing
from pcc_ensemble_ros.fruit.vetting import Limits
from pcc_ensemble_ros.networks.members import Members, load_network, profile_of
from pcc_ensemble_ros.networks.runner import Runtime
from pcc_ensemble_ros.resources import find_weights
from pcc_ensemble_ros.results import Result
from pcc_ensemble_ros.settings import Criterion, CropSettings, Settings
from pcc_ensemble_ros.surface.from_members import ShapeCompleter, TrussCompleter
from pcc_ensemble_ros.surface.from_parts import PartsCompleter
from pcc_ensemble_ros.surface.sources import PointSource, Source, TrussNetSource
from pcc_ensemble_ros.surface.surface import Surface

LazySegmenting = Callable[[], Segmenting]  # loads its networks only if a step asks for them


def make_segmenting(settings: CropSettings, runtime: Runtime) -> Segmenting:
    segmenter = load_network(find_weights(settings.weights), ["segmenter"], "not a segmenter")
    linker = load_network(find_weights(settings.linker), ["linker"], "not a linker")
    runners = runtime.load([segmenter]), runtime.load([linker])
    return Segmenting(*runners, profile_of([segmenter]), settings.max_range)


def _crop_method(settings: CropSettings, segmenting: LazySegmenting) -> Method:
    if settings.method == "learned":
        return by_segmenter(segmenting())
    return by_box(settings.box_min, settings.box_max) if settings.method == "box" else as_one


def make_cropper(
    settings: Settings, members: Members, runtime: Runtime, segmenting: LazySegmenting
) -> Cropper:
    learned = settings.crop.method == "learned"
    in_camera_frame = members.frame == "camera"
    if learned and not in_camera_frame:
        raise InputError(
            "the ensemble was not trained on a camera's views; set the crop method to none or box"
        )
    locate_camera = partial(find_viewpoint, camera_needed=learned)
    return Cropper(
        settings,
        runtime.device,
        locate_camera if in_camera_frame else lambda _: AS_GIVEN,
        _crop_method(settings.crop, segmenting),
        TrussFraming(profile_of(members.readers)) if members.readers else ShapeFraming(),
    )


def make_colour_check(settings: Settings) -> Callable[..., Result]:
    """Only the segmenter needs colour."""
    return check_colour if settings.crop.method == "learned" else lambda _, result, __: result


def make_reader(settings: Settings, members: Members, runtime: Runtime) -> Callable[[Batch], Parts]:
    if not members.readers:
        return read_nothing
    limits = Limits(profile_of(members.readers), settings.crop.min_range)
    return TrussReader(runtime.load(members.readers), limits)


def make_completer(
    criterion: Criterion, count: int, members: Members, runtime: Runtime
) -> Callable[[Batch, Parts], Surface]:
    if criterion == "parts":
        return PartsCompleter(count)
    sources: list[Source] = []
    if members.trussnets:
        sources.append(TrussNetSource(profile_of(members.trussnets).cell))
    if members.point_networks:
        sources.append(PointSource(members.point_networks, runtime))
    chamfers = torch.tensor(members.chamfers, device=runtime.device)
    combiner = runtime.load([members.combiner]) if members.combiner else None
    completer = TrussCompleter if members.readers else ShapeCompleter
    return completer(sources, chamfers, criterion, count, combiner)


def make_describer(
    settings: Settings, members: Members, runtime: Runtime, segmenting: LazySegmenting
) -> Describer:
    if not members.readers:
        return Describer(settings, no_cuts, None, members.uncertainty_scale)
    stalknet = load_network(find_weights(settings.cut_weights), ["stalknet"], "not a stalknet")
    cutter = CloseUpCutter(
        StalkNet(runtime.load([stalknet]), profile_of([stalknet])),
        CutCalibration.shipped(),
        settings.cut_confidence,
    )
    return Describer(settings, cutter, segmenting().plants, members.uncertainty_scale)
