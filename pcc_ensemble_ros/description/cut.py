"""The rules that a place on a peduncle must pass. When unsure, no place does, and one says why."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from pcc_ensemble_ros.description.cut_evidence import Evidence, log_odds
from pcc_ensemble_ros.description.stem import StemNodes
from pcc_ensemble_ros.description.survey import Survey
from pcc_ensemble_ros.results import Fruit

# Chances from which a vote says that the peduncle shows, and that another stalk may be there.
_IN_SIGHT = 0.4
_POSSIBLE = 0.3
_LIKELY = 0.5

_REACH = 0.005  # metres within which votes are for the same place
_NEAR = 0.012  # metres within which another network means the same stretch of stalk
_LINK = 0.012  # metres within which votes are for one unbroken stalk
_ORGAN_LINK = 0.022  # the same for the segmenter's organs, which lie further apart
_FAR = 0.05  # metres from a usual cut to the nearest fruit
_WIDEST_GAP = 0.03  # metres from the ends of the stalk to the rachis, and to the stem
_BEHIND_FRUIT = 0.012  # metres of such a gap, for a stalk that ends at one of the truss's fruits
_THICKEST = 0.009  # metres; main stems start at about 10 mm
_LEAST_HEIGHT = 0.0  # metres above the fruits' mean: a stalk below them is a shoot that passes by
_RACHIS_CLEARANCE = 0.002  # metres; a cut too near the rachis may leave a fruit behind
STEM_CLEARANCE = 0.006  # metres to a main stem's surface
_ROOMY = 0.012  # metres; a place with less room than this is the worse choice

NOT_IN_SIGHT = "the peduncle is not in sight"


class Stalks(NamedTuple):
    """Stalknet's votes in one close-up."""

    peduncle: StemNodes
    rachis: StemNodes
    main_stems: StemNodes


class Bearer(NamedTuple):
    """What the other networks say of the truss that is to be cut."""

    fruits: Sequence[Fruit]  # those that were seen
    stem: StemNodes  # on which the trussnets agree
    survey: Survey

    @property
    def fruit_centres(self) -> np.ndarray:
        return np.array([fruit.center for fruit in self.fruits]).reshape(-1, 3)

    @property
    def own_peduncle(self) -> np.ndarray:
        """For each organ of the survey, the chance that it is part of this truss's peduncle."""
        return self.survey.peduncle * self.survey.share_of(self.fruit_centres)


class Site(NamedTuple):
    """A place that passed the rules."""

    place: np.ndarray
    towards_plant: np.ndarray
    radius: float
    error: float  # expected
    clearance: float  # from the surface of the nearest main stem
    evidence: Evidence


def _gaps(places: np.ndarray, centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """(N,) from each place to the surface of the nearest of those stalks."""
    return (cdist(places, centres) - radii).min(1, initial=np.inf)


def _gaps_to(places: np.ndarray, votes: StemNodes, chance: float) -> np.ndarray:
    chosen = votes.confidence > chance
    return _gaps(places, votes.centres[chosen], votes.radii[chosen])


def _stem_gaps(places: np.ndarray, stalks: Stalks, survey: Survey, chance: float) -> np.ndarray:
    """To a main stem that stalknet thinks so likely, or that the linker found."""
    stems = survey.take(survey.on_main_stem)
    linker_gaps = _gaps(places, stems.centres, stems.radii)
    return np.minimum(_gaps_to(places, stalks.main_stems, chance), linker_gaps)


def _traced(places: np.ndarray, stalks: Stalks, bearer: Bearer) -> np.ndarray:
    """(3, N) how near the unbroken stalk through each place comes to the rachis, to a main stem,
    and to the stem on which the trussnets agree.

    The linker's organs carry the stalk on beyond the close-up.
    """
    pieces = np.concatenate([places, bearer.survey.centres[bearer.own_peduncle > _POSSIBLE]])
    is_organ = np.arange(len(pieces)) >= len(places)
    linked = cdist(pieces, pieces) < np.where(is_organ | is_organ[:, None], _ORGAN_LINK, _LINK)
    radii = np.array([fruit.diameter / 2 for fruit in bearer.fruits])
    to_fruit = _gaps(pieces, bearer.fruit_centres, radii)  # which may hide the rachis
    to_rachis = np.minimum(_gaps_to(pieces, stalks.rachis, _LIKELY), to_fruit + _BEHIND_FRUIT)
    to_main_stem = _stem_gaps(pieces, stalks, bearer.survey, _LIKELY)
    gaps = np.stack([to_rachis, to_main_stem, _gaps_to(pieces, bearer.stem, _LIKELY)])
    while ((passed_on := np.where(linked, gaps[:, None], np.inf).min(2)) != gaps).any():
        gaps = passed_on
    return gaps[:, : len(places)]


def _surest_near(places: np.ndarray, centres: np.ndarray, chances: np.ndarray) -> np.ndarray:
    return ((cdist(places, centres) < _NEAR) * chances).max(1, initial=0)


def second_opinion(stalks: Stalks, site: Site, measured: float) -> Site:
    """The site, with what a close-up that is centred on it adds to the evidence."""
    votes = stalks.peduncle
    near = votes.take(np.linalg.norm(votes.centres - site.place, axis=1) < _REACH)
    support = near.confidence.sum()
    step = near.confidence @ (near.centres - site.place) / max(support, 1e-6)
    aside = np.linalg.norm(np.cross(step, site.towards_plant)) if support > _IN_SIGHT else _REACH
    clearance = min(site.clearance, _gaps_to(site.place[None], stalks.main_stems, _POSSIBLE)[0])
    evidence = site.evidence._replace(
        second_close_up=log_odds(near.confidence.max(initial=0)),
        second_support=np.log1p(support),
        shift=aside / _REACH,
        measured=measured,
    )
    return site._replace(clearance=float(clearance), evidence=evidence)


def find_site(stalks: Stalks, bearer: Bearer, up: np.ndarray) -> Site | str:
    """The surest vote for the peduncle that passes every rule, or the rule that none passes."""
    votes = stalks.peduncle.take(stalks.peduncle.confidence > _IN_SIGHT)
    if not len(votes.centres):
        return NOT_IN_SIGHT

    # Each vote moves to the mean of its neighbours.
    weights = (cdist(votes.centres, votes.centres) < _REACH) * votes.confidence
    support = weights.sum(1)
    places = weights @ votes.centres / support[:, None]
    fruits = bearer.fruit_centres
    heights = (places - fruits.mean(0)) @ up
    to_rachis = _gaps_to(places, stalks.rachis, _POSSIBLE)
    to_stems = _stem_gaps(places, stalks, bearer.survey, _POSSIBLE)
    rachis_gap, stem_gap, members_gap = _traced(places, stalks, bearer)
    survey = bearer.survey
    own = bearer.own_peduncle
    linkers_chance = _surest_near(places, survey.centres, own)

    rules = {
        "the stalk is not above the fruit": heights > _LEAST_HEIGHT,
        "the stalk cannot be traced to the fruit": rachis_gap < _WIDEST_GAP,
        "the stalk cannot be traced to a main stem": stem_gap < _WIDEST_GAP,
        "the linker doubts that the stalk is this truss's peduncle": linkers_chance > _POSSIBLE,
        "the trussnets doubt that the stalk is this truss's": members_gap < _NEAR,
        "the stalk is as thick as a main stem": 2 * votes.radii < _THICKEST,
        "the stalk may be the rachis": to_rachis > _RACHIS_CLEARANCE,
        "the peduncle is too near a main stem": to_stems > STEM_CLEARANCE,
    }
    passing = np.ones(len(places), bool)
    for reason, passes in rules.items():
        passing &= passes
        if not passing.any():
            return reason

    directions = weights @ votes.directions.astype(float)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    own_fruit = survey.is_fruit & (survey.share_of(fruits) > _LIKELY)
    evidence = Evidence(
        close_up=log_odds(votes.confidence),
        log_error=np.log(votes.error),
        rachis_gap=rachis_gap.clip(0) / _WIDEST_GAP,
        linker=log_odds(linkers_chance),
        shoot=log_odds(_surest_near(places, survey.centres, survey.main_stem)),
        attachment=log_odds(_surest_near(places, survey.centres, survey.attachment * (own > 0))),
        cohesion=log_odds(survey.attachment[own_fruit].min(initial=1) * own_fruit.any()),
        steepness=np.abs(directions @ up),
        fruit_gap=np.log(cdist(places, fruits).min(1) / _FAR),
    )
    room = (to_rachis.clip(0, _ROOMY) + to_stems.clip(0, _ROOMY)) / _ROOMY
    merit = evidence.close_up + evidence.linker / 2 - evidence.log_error + 2 * room
    best = int(np.where(passing, merit, -np.inf).argmax())
    return Site(
        place=places[best].astype(float),
        towards_plant=directions[best],
        radius=float(weights[best] @ votes.radii / support[best]),
        error=float(votes.error[best]),
        clearance=float(to_stems[best]),
        evidence=Evidence(*(float(column[best]) for column in np.broadcast_arrays(*evidence))),
    )
