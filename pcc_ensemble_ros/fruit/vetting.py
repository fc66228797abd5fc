"""Decides which of the agreed fruits and stem to report."""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.cropping.crops import Batch, Witness
from pcc_ensemble_ros.fruit.parts import (
    ACCEPTED,
    FRUIT_SLOTS,
    STEM_SLOTS,
    Fruits,
    Stem,
    depth_weights,
)
from pcc_ensemble_ros.fruit.sight import look_at
from pcc_ensemble_ros.fruit.solids import Solids
from pcc_ensemble_ros.networks.observation import Observation
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.ops.backend import backend

_TRIAL_POINTS = 1024  # enough to tell whether the camera saw through a fruit
_MOST_IN_FREE_SPACE = 0.35  # of a fruit's skin
_SAME_FRUIT = 0.45  # of their radii's sum, within which two crops' fruits are one

# Unless the linker is sure of it, a fruit needs merit: confidence less expected error in radii.
_LEAST_MERIT = 0.55
_SAME_PLACE = 0.85  # radii within which a fruit of the linker's is the same one

_LEAST_IN_SIGHT = 0.25  # fruit outlines in a truss; less is too easily a scrap of something else
# One loosely placed fruit is as likely a curled leaf, so such a fruit counts for about half.
_LOOSE = 0.2  # radii of expected error
_LOOSE_WEIGHT = 0.55
_UNWITNESSED_WEIGHT = 0.08  # the linker sees what a ball or a round leaf lacks: a stalk

_LEAST_STEM_CONFIDENCE = ACCEPTED / 2  # that of a node which half the members drew
_LONGEST_STEM_GAP = 3  # cells


class Breach(IntEnum):
    """The limit for which a fruit was left out, although the members agree on it."""

    NONE = 0
    TOO_SMALL = 1
    TOO_LARGE = 2
    TOO_NEAR = 3


class Limits(NamedTuple):
    profile: Profile
    min_range: float  # metres of depth to a fruit's centre


def vet_fruits(
    fruits: Fruits, solids: Solids, batch: Batch, limits: Limits
) -> tuple[Tensor, Tensor]:
    """(B, FRUIT_SLOTS) whether each is accepted, and its `Breach`."""
    centres = batch.normalisation.to_metres(fruits.centres)
    radii = fruits.radii * batch.normalisation.scale[:, None]
    likely = fruits.confidence >= ACCEPTED
    assert isinstance(batch.evidence, Observation)
    real = likely & ~_seen_through(likely, solids, batch.evidence)
    witnessed = _witnessed(fruits, centres, radii, batch.witness)
    real &= witnessed | (fruits.confidence - fruits.error / fruits.radii > _LEAST_MERIT)
    breaches = _breaches(centres, radii, limits) * real
    accepted = real & (breaches == Breach.NONE)
    claims = fruits.belonging * fruits.confidence
    accepted &= ~_claimed_elsewhere(centres, radii, claims, accepted)
    return accepted & _enough_in_sight(fruits, accepted, witnessed), breaches


def vet_stem(stem: Stem, cell: float) -> Tensor:
    """(B, STEM_SLOTS) nodes that enough members drew, less those that float alone."""
    drawn = stem.confidence >= _LEAST_STEM_CONFIDENCE
    near = torch.cdist(stem.centres, stem.centres) < _LONGEST_STEM_GAP * cell
    return drawn & ((near & drawn[:, None]).sum(-1) > 1)


def _seen_through(likely: Tensor, solids: Solids, observation: Observation) -> Tensor:
    """Fruits with too much of their skin where the camera saw empty space."""
    points, parts = solids.only(F.pad(likely, (0, STEM_SLOTS))).draw(_TRIAL_POINTS)
    in_free_space = look_at(points, observation).in_free_space.float()
    slots = parts.clamp_min(0)  # only a crop with no likely fruit has points of NO_PART
    tally = points.new_zeros(len(points), FRUIT_SLOTS + STEM_SLOTS)
    drawn = tally.scatter_add(1, slots, torch.ones_like(in_free_space))
    refuted = tally.scatter_add(1, slots, in_free_space)
    return (refuted >= _MOST_IN_FREE_SPACE * drawn)[:, :FRUIT_SLOTS]


def _witnessed(fruits: Fruits, centres: Tensor, radii: Tensor, witness: Witness) -> Tensor:
    """Whether the linker is sure of a fruit there too, or a user chose the crop."""
    rays = F.normalize(centres, dim=-1)
    along = rays @ witness.centres.mT
    squared_across = witness.centres.square().sum(-1)[:, None] - along.square()
    z_weights = depth_weights(fruits.radii, fruits.error)[..., None]
    behind = (along - centres.norm(dim=-1, keepdim=True)) * z_weights
    gaps = (squared_across + behind.square()).amin(-1).clamp_min(0).sqrt()
    return ~witness.consulted[:, None] | (gaps < _SAME_PLACE * radii)


def _breaches(centres: Tensor, radii: Tensor, limits: Limits) -> Tensor:
    """From centres in the optical frame and radii, both in metres."""
    breached = {
        Breach.TOO_SMALL: 2 * radii <= limits.profile.smallest_fruit,
        Breach.TOO_LARGE: 2 * radii >= limits.profile.largest_fruit,
        Breach.TOO_NEAR: centres[..., 2] < limits.min_range,
    }
    return torch.stack([mask * breach.value for breach, mask in breached.items()]).amax(0)


def _claimed_elsewhere(centres: Tensor, radii: Tensor, claims: Tensor, accepted: Tensor) -> Tensor:
    """Neighbouring crops see the same fruit; it goes to the one with the best claim."""
    # A CUDA graph cannot hold a count that varies, so there the empty slots are compared too.
    rivals = accepted.flatten() if backend(accepted) == "cpu" else slice(None)
    centres = centres.flatten(0, 1)[rivals]
    radii = radii.flatten()[rivals]
    ranks = torch.where(accepted, claims, -1).flatten()[rivals].argsort(stable=True).argsort()
    same = (centres[:, None] - centres).norm(dim=-1) < _SAME_FRUIT * (radii[:, None] + radii)
    lost = accepted.new_zeros(accepted.numel())
    lost[rivals] = (same & (ranks > ranks[:, None])).any(1)
    return lost.view_as(accepted)


def _enough_in_sight(fruits: Fruits, accepted: Tensor, witnessed: Tensor) -> Tensor:
    """(B, 1) whether a crop's fruits make a truss."""
    weights = torch.where(fruits.error < _LOOSE * fruits.radii, 1, _LOOSE_WEIGHT)
    weights *= torch.where(witnessed, 1, _UNWITNESSED_WEIGHT)
    return (accepted * fruits.visible * weights).sum(1, keepdim=True) >= _LEAST_IN_SIGHT
