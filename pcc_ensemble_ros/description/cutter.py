"""Looks again, closely, at each truss's base, and decides on its cut from that."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import torch

from pcc_ensemble_ros.cropping.close_up import Subject, draw_close_ups
from pcc_ensemble_ros.cropping.crops import Crops
from pcc_ensemble_ros.description.cut import NOT_IN_SIGHT, Stalks, confirms, find_cut
from pcc_ensemble_ros.description.passing_stem import runs_past_fruit
from pcc_ensemble_ros.description.stem import StemNodes
from pcc_ensemble_ros.fruit.votes import count_stem
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.networks.runner import Runner
from pcc_ensemble_ros.networks.stalknet import MAIN_STEM, PEDUNCLE, RACHIS
from pcc_ensemble_ros.networks.trussnet import Votes
from pcc_ensemble_ros.ops.nests import map_leaves
from pcc_ensemble_ros.ops.transfer import download, upload
from pcc_ensemble_ros.results import Cut, Fruit

_FARTHEST = 0.8  # metres; beyond it a peduncle is two pixels of a usual camera
_FEWEST_FRUITS = 2  # a lone one is mostly a piece of a truss, whose rachis passes for a peduncle
_VOTES_KEPT = {PEDUNCLE: 64, RACHIS: 64, MAIN_STEM: 256}


class Base(NamedTuple):
    """Where trussnet expects a truss's peduncle, in the input's frame."""

    crop: int  # among the frame's usable crops
    place: np.ndarray | None  # None if it found no stem
    fruits: Sequence[Fruit]  # those that were seen


Cutter = Callable[[Crops, Sequence[Base]], list[Cut]]


def no_cuts(crops: Crops, bases: Sequence[Base]) -> list[Cut]:
    return [Cut(None, valid=False, reason="the ensemble reads no fruit or stem")] * len(bases)


@dataclass(frozen=True)
class CloseUpCutter:
    stalknet: Runner
    profile: Profile

    def __call__(self, crops: Crops, bases: Sequence[Base]) -> list[Cut]:
        _, image_down, _ = crops.viewpoint.axes
        up = -image_down if crops.cloud.up is None else crops.cloud.up
        cuts = [Cut(None, False, _obstacle(base, crops.viewpoint.origin)) for base in bases]

        open_bases = {index: base for index, base in enumerate(bases) if not cuts[index].reason}
        for index, stalks in self._look(crops, open_bases).items():
            fruits = bases[index].fruits
            fruit_middle = np.mean([fruit.center for fruit in fruits], axis=0)
            cut = find_cut(stalks, fruit_middle, up)
            if cut.pose and runs_past_fruit(crops.cloud.points, cut.pose, fruits):
                cut = Cut(None, False, "the stalk runs on past the fruit, as a stem does")
            cuts[index] = cut

        # A close-up that is centred on the cut sees other surroundings, and must agree.
        places = {index: cut.pose.position for index, cut in enumerate(cuts) if cut.pose}
        recentred = {index: bases[index]._replace(place=place) for index, place in places.items()}
        for index, stalks in self._look(crops, recentred).items():
            if not confirms(stalks, places[index]):
                cuts[index] = Cut(None, False, "a second close-up doubts the peduncle")
        return cuts

    def _look(self, crops: Crops, bases: dict[int, Base]) -> dict[int, Stalks]:
        if not bases:
            return {}
        scene = crops.scene
        assert scene is not None
        subjects = [_subject(base, crops, scene.optical.device) for base in bases.values()]
        spacings = torch.stack([crops.spacings[base.crop] for base in bases.values()])
        close_ups, normalisation = draw_close_ups(
            scene.optical, scene.colours, subjects, spacings, self.profile
        )
        votes = Votes(*self.stalknet(*close_ups.tensors()))
        layers = [count_stem(votes, close_ups.distance, *layer) for layer in _VOTES_KEPT.items()]
        batched = download((crops.viewpoint.in_input_frame(normalisation), layers))
        found = {}
        for row, index in enumerate(bases):
            frame, stems = map_leaves(itemgetter(row), batched)
            peduncle, rachis, main_stems = (StemNodes.of(stem, frame) for stem in stems)
            found[index] = Stalks(peduncle, rachis, main_stems, ray=frame.axes[2])
        return found


def _obstacle(base: Base, camera: np.ndarray) -> str:
    """Why no close-up can give a cut, or nothing."""
    if len(base.fruits) < _FEWEST_FRUITS:
        return "too few of the truss's fruits are in sight"
    if base.place is None:
        return NOT_IN_SIGHT
    if np.linalg.norm(base.place - camera) > _FARTHEST:
        return f"the peduncle is over {_FARTHEST} m away"
    return ""


def _subject(base: Base, crops: Crops, device: torch.device) -> Subject:
    places = np.array([base.place, *(fruit.center for fruit in base.fruits)], np.float32)
    radii = np.array([fruit.diameter / 2 for fruit in base.fruits], np.float32)
    given, uploaded_radii = upload([places, radii], device)
    optical = crops.viewpoint.to_optical(given)
    return Subject(optical[0], optical[1:], uploaded_radii)
