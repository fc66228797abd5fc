"""Where to cut, given what stalknet saw at a truss's base. When unsure, nowhere, and why."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from pcc_ensemble_ros.description.poses import axes_along, pose_of
from pcc_ensemble_ros.description.stem import StemNodes
from pcc_ensemble_ros.results import Cut

# Chances from which a vote says that the peduncle shows at all, and that it surely is there.
_IN_SIGHT = 0.5
_SURE = 0.98
_SURE_RACHIS = 0.85
_POSSIBLE = 0.3  # the chance from which a vote for rachis or main stem is kept clear of

_REACH = 0.005  # metres within which votes are for the same place
_SAME_PLACE = 0.004  # metres within which two close-ups agree
_LINK = 0.008  # metres within which votes are for one unbroken stalk
_RACHIS_GAP = 0.012  # metres from the end of that stalk to the rachis
_LEAST_SUPPORT = 2.5  # the summed chances of those votes
_LOOSEST = 0.002  # metres of expected error
_THICKEST = 0.009  # metres; main stems start at about 10 mm
_LEAST_HEIGHT = 0.0  # metres above the fruits' mean: a stalk below them is a shoot that passes by
_RACHIS_CLEARANCE = 0.004  # metres; a cut too near the rachis may leave a fruit behind
_STEM_CLEARANCE = 0.006  # metres to a main stem's surface

NOT_IN_SIGHT = "the peduncle is not in sight"


class Stalks(NamedTuple):
    """Stalknet's votes in one close-up."""

    peduncle: StemNodes
    rachis: StemNodes
    main_stems: StemNodes
    ray: np.ndarray  # from the camera


def _gaps(places: np.ndarray, votes: StemNodes, chance: float) -> np.ndarray:
    """(N,) from each place to the surface of the nearest stalk whose vote exceeds that chance."""
    votes = votes.take(votes.confidence > chance)
    return (cdist(places, votes.centres) - votes.radii).min(1, initial=np.inf)


def _leads_to_rachis(votes: StemNodes, rachis: StemNodes) -> np.ndarray:
    """(N,) whether each vote lies on an unbroken stalk that reaches the truss's rachis."""
    reached = _gaps(votes.centres, rachis, _SURE_RACHIS) < _RACHIS_GAP
    linked = cdist(votes.centres, votes.centres) < _LINK
    while (linked @ reached != reached).any():
        reached = linked @ reached
    return reached


def confirms(stalks: Stalks, place: np.ndarray) -> bool:
    """Whether another close-up is as sure that the peduncle passes through the place."""
    votes = stalks.peduncle
    near = np.linalg.norm(votes.centres - place, axis=1) < _SAME_PLACE
    return bool((votes.confidence[near] > _SURE).any())


def find_cut(stalks: Stalks, fruit_middle: np.ndarray, up: np.ndarray) -> Cut:
    """At the surest vote for the peduncle that passes every rule, approached along the ray."""
    votes = stalks.peduncle.take(stalks.peduncle.confidence > _IN_SIGHT)
    if not len(votes.centres):
        return Cut(None, valid=False, reason=NOT_IN_SIGHT)

    # Each vote moves to the mean of its neighbours.
    weights = (cdist(votes.centres, votes.centres) < _REACH) * votes.confidence
    support = weights.sum(1)
    places = weights @ votes.centres / support[:, None]
    heights = (places - fruit_middle) @ up
    to_rachis = _gaps(places, stalks.rachis, _POSSIBLE)
    to_stems = _gaps(places, stalks.main_stems, _POSSIBLE)

    rules = {
        "the stalk may not be this truss's peduncle": votes.confidence > _SURE,
        "the stalk is not above the fruit": heights > _LEAST_HEIGHT,
        "the stalk cannot be traced to the fruit": _leads_to_rachis(votes, stalks.rachis),
        "too little of the peduncle is in sight": support > _LEAST_SUPPORT,
        "the stalk is as thick as a main stem": 2 * votes.radii < _THICKEST,
        "the peduncle's depth is too uncertain": votes.error < _LOOSEST,
        "the stalk may be the rachis": to_rachis > _RACHIS_CLEARANCE,
        "the peduncle is too near a main stem": to_stems > _STEM_CLEARANCE,
    }
    passing = np.ones(len(places), bool)
    for reason, passes in rules.items():
        passing &= passes
        if not passing.any():
            return Cut(None, valid=False, reason=reason)
    best = (votes.confidence * passing).argmax()
    towards_plant = weights[best] @ votes.directions
    return Cut(pose_of(places[best], axes_along(towards_plant, stalks.ray)), valid=True)
