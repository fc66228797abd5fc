"""Looks again, closely, at each truss's base, and decides on its cut from that."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.distance import cdist

from pcc_ensemble_ros.cropping.close_up import Subject, draw_close_ups
from pcc_ensemble_ros.cropping.crops import Crops
from pcc_ensemble_ros.description import approach
from pcc_ensemble_ros.description.cut import (
    NOT_IN_SIGHT,
    STEM_CLEARANCE,
    Bearer,
    Site,
    Stalks,
    find_site,
    second_opinion,
)
from pcc_ensemble_ros.description.cut_evidence import CutCalibration
from pcc_ensemble_ros.description.passing_stem import in_cylinder, runs_past_fruit
from pcc_ensemble_ros.description.poses import axes_along, pose_of
from pcc_ensemble_ros.description.stem import StemNodes
from pcc_ensemble_ros.fruit.votes import count_stem
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.networks.runner import Runner
from pcc_ensemble_ros.networks.stalknet import MAIN_STEM, PEDUNCLE, RACHIS
from pcc_ensemble_ros.networks.trussnet import Votes
from pcc_ensemble_ros.ops.nests import map_leaves
from pcc_ensemble_ros.ops.transfer import download, upload
from pcc_ensemble_ros.results import Cut

_FARTHEST = 0.8  # metres; beyond it a peduncle is two pixels of a usual camera
_VOTES_KEPT = {PEDUNCLE: 64, RACHIS: 64, MAIN_STEM: 256}
_WORTH_A_LOOK = 0.3  # the linker's chance that an organ is the truss's peduncle
_STRETCH = 0.016  # metres of stalk whose measured points are counted
_DEPTH_NOISE = 0.002
_FRUIT_PULL = 4.0  # chance that an organ loses, as a place to look, for each metre from the fruit


class Base(NamedTuple):
    """A truss to be cut, in the input's frame."""

    crop: int  # among the frame's usable crops
    bearer: Bearer


Cutter = Callable[[Crops, Sequence[Base]], list[Cut]]


def no_cuts(crops: Crops, bases: Sequence[Base]) -> list[Cut]:
    return [Cut(None, valid=False, reason="the ensemble reads no fruit or stem")] * len(bases)


class StalkNet(NamedTuple):
    runner: Runner
    profile: Profile


@dataclass(frozen=True)
class CloseUpCutter:
    stalknet: StalkNet
    calibration: CutCalibration
    least_confidence: float

    def __call__(self, crops: Crops, bases: Sequence[Base]) -> list[Cut]:
        found = zip(self.sites(crops, bases), bases, strict=True)
        return [
            Cut(None, False, site) if isinstance(site, str) else self._cut(crops, site, base.bearer)
            for site, base in found
        ]

    def sites(self, crops: Crops, bases: Sequence[Base]) -> list[Site | str]:
        """For each truss, the best place on its peduncle with all evidence, or why it has none."""
        aims = [_aim(base.bearer, crops.viewpoint.origin) for base in bases]
        sites: list[Site | str] = [aim if isinstance(aim, str) else "" for aim in aims]
        places = {index: aim for index, aim in enumerate(aims) if not isinstance(aim, str)}
        for index, stalks in _look(self.stalknet, crops, bases, places, mirrored=False).items():
            sites[index] = find_site(stalks, bases[index].bearer, crops.up)

        # A second close-up is centred on the site and mirrored, so that the two seldom err alike.
        found = {index: site for index, site in enumerate(sites) if isinstance(site, Site)}
        places = {index: site.place for index, site in found.items()}
        for index, stalks in _look(self.stalknet, crops, bases, places, mirrored=True).items():
            measured = _measured_share(
                crops, found[index], float(crops.spacings[bases[index].crop])
            )
            sites[index] = second_opinion(stalks, found[index], measured)
        return sites

    def _cut(self, crops: Crops, site: Site, bearer: Bearer) -> Cut:
        """An invalid one still gives its site, at which to aim a better view."""
        ray = site.place - crops.viewpoint.origin
        confidence = self.calibration.confidence(site.evidence)
        way = None
        if site.evidence.second_close_up < 0:
            reason = "a second close-up doubts the peduncle"
        elif confidence < self.least_confidence:
            reason = f"the stalk is only {100 * confidence:.0f}% sure to be this truss's peduncle"
        elif site.clearance <= STEM_CLEARANCE:
            reason = "a second close-up shows a main stem too near"
        elif runs_past_fruit(crops.cloud.points, site.place, site.towards_plant, bearer.fruits):
            reason = "the stalk runs on past the fruit, as a stem does"
        else:
            around = -approach.RADIUS, approach.RADIUS
            points = crops.cloud.points
            offsets = in_cylinder(points, site.place, site.towards_plant, approach.LENGTH, around)
            way = approach.free_approach(offsets, site.towards_plant, site.radius, ray)
            reason = "" if way is not None else "every way to the peduncle is blocked"
        return Cut(
            pose_of(site.place, axes_along(site.towards_plant, ray if way is None else way)),
            valid=not reason,
            reason=reason,
            confidence=confidence,
            uncertainty=site.error * self.calibration.error_scale,
            diameter=2 * site.radius,
            clearance=site.clearance,
        )


def _look(
    stalknet: StalkNet,
    crops: Crops,
    bases: Sequence[Base],
    places: dict[int, np.ndarray],
    mirrored: bool,
) -> dict[int, Stalks]:
    if not places:
        return {}
    scene = crops.scene
    assert scene is not None
    device = scene.optical.device
    subjects = [_subject(place, bases[i].bearer, crops, device) for i, place in places.items()]
    spacings = torch.stack([crops.spacings[bases[index].crop] for index in places])
    close_ups, normalisation = draw_close_ups(
        scene.optical, scene.colours, subjects, spacings, stalknet.profile, mirrored
    )
    votes = Votes(*stalknet.runner(*close_ups.tensors()))
    layers = [count_stem(votes, close_ups.distance, *layer) for layer in _VOTES_KEPT.items()]
    batched = download((crops.viewpoint.in_input_frame(normalisation), layers))
    found = {}
    for row, index in enumerate(places):
        frame, stems = map_leaves(itemgetter(row), batched)
        found[index] = Stalks(*(StemNodes.of(stem, frame) for stem in stems))
    return found


def _measured_share(crops: Crops, site: Site, spacing: float) -> float:
    """Of the rays that should meet a short stretch of the stalk, the share that ended on it."""
    ends = -_STRETCH / 2, _STRETCH / 2
    reach = site.radius + _DEPTH_NOISE
    points = in_cylinder(crops.cloud.points, site.place, site.towards_plant, reach, ends)
    ray_gap = spacing * np.linalg.norm(site.place - crops.viewpoint.origin)
    return min(float(len(points) * ray_gap**2 / (2 * site.radius * _STRETCH)), 1.0)


def _aim(bearer: Bearer, camera: np.ndarray) -> np.ndarray | str:
    """Where to take the first close-up, or why none can give a cut."""
    chances = bearer.own_peduncle
    if chances.max(initial=0) <= _WORTH_A_LOOK:
        return NOT_IN_SIGHT
    from_fruit = cdist(bearer.survey.centres, bearer.fruit_centres).min(1)
    merit = np.where(chances > _WORTH_A_LOOK, chances - _FRUIT_PULL * from_fruit, -np.inf)
    place = bearer.survey.centres[merit.argmax()]
    if np.linalg.norm(place - camera) > _FARTHEST:
        return f"the peduncle is over {_FARTHEST} m away"
    return place


def _subject(place: np.ndarray, bearer: Bearer, crops: Crops, device: torch.device) -> Subject:
    places = np.vstack([place, bearer.fruit_centres]).astype(np.float32)
    radii = np.array([fruit.diameter / 2 for fruit in bearer.fruits], np.float32)
    given, uploaded_radii = upload([places, radii], device)
    optical = crops.viewpoint.to_optical(given)
    return Subject(optical[0], optical[1:], uploaded_radii)
