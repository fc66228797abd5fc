"""Decides which of the agreed fruits and stem to report."""

from __future__ import annotations

import torch
from torch import Tensor

from pcc_ensemble_ros.cropping.normalise import Normalisation
from pcc_ensemble_ros.fruit.agreement import FRUIT_SLOTS, STEM_SLOTS, Agreement
from pcc_ensemble_ros.fruit.sight import Sight
from pcc_ensemble_ros.networks.interface import ACCEPTED, Fruits, Stem
from pcc_ensemble_ros.networks.trussnet import CELL
from pcc_ensemble_ros.ops.backend import backend

_LEAST_IN_SIGHT = 0.6  # fruit outlines in a truss; less is too easily a scrap of something else
_MOST_IN_FREE_SPACE = 0.35
_LONGEST_STEM_GAP = 3 * CELL
_FRUIT_DIAMETERS = 0.012, 0.13


def vet(agreement: Agreement, sight: Sight, normalisation: Normalisation) -> Tensor:
    """(B, FRUIT_SLOTS + STEM_SLOTS) which fruits and nodes of stem stand."""
    fruits, slots = agreement.fruits, agreement.parts + 1
    tally = fruits.radii.new_zeros(len(slots), 1 + FRUIT_SLOTS + STEM_SLOTS)
    drawn = tally.scatter_add(1, slots, torch.ones_like(slots, dtype=tally.dtype))
    refuted = tally.scatter_add(1, slots, sight.in_free_space.float())
    solid = (refuted < _MOST_IN_FREE_SPACE * drawn)[:, 1 : 1 + FRUIT_SLOTS]
    diameters = 2 * fruits.radii * normalisation.scale[:, None]
    tomato_sized = (diameters > _FRUIT_DIAMETERS[0]) & (diameters < _FRUIT_DIAMETERS[1])
    accepted = (fruits.confidence >= ACCEPTED) & solid & tomato_sized
    accepted &= ~_claimed_elsewhere(fruits, accepted, normalisation)
    # One loosely placed fruit is as likely a curled leaf, so such a fruit counts for about half.
    evidence = fruits.visible * torch.where(fruits.error < 0.2 * fruits.radii, 1, 0.55)
    accepted &= (accepted * evidence).sum(1, keepdim=True) >= _LEAST_IN_SIGHT

    return torch.cat([accepted, _joined(agreement.stem)], dim=1)


def _joined(stem: Stem) -> Tensor:
    """Nodes that enough members drew, less those that float alone."""
    drawn = stem.confidence >= ACCEPTED / 2
    near = torch.cdist(stem.centres, stem.centres) < _LONGEST_STEM_GAP
    return drawn & ((near & drawn[:, None]).sum(-1) > 1)


def _claimed_elsewhere(fruits: Fruits, accepted: Tensor, normalisation: Normalisation) -> Tensor:
    """Neighbouring crops see the same fruit; it goes to the one with the best claim."""
    # A CUDA graph cannot hold a count that varies, so there the empty slots are compared too.
    rivals = accepted.flatten() if backend(accepted) == "cpu" else slice(None)
    centres = normalisation.to_metres(fruits.centres).flatten(0, 1)[rivals]
    radii = (fruits.radii * normalisation.scale[:, None]).flatten()[rivals]
    strengths = torch.where(accepted, fruits.belonging * fruits.confidence, -1)
    claims = strengths.flatten()[rivals].argsort(stable=True).argsort()
    same = (centres[:, None] - centres).norm(dim=-1) < 0.6 * (radii[:, None] + radii)
    lost = accepted.new_zeros(accepted.numel())
    lost[rivals] = (same & (claims > claims[:, None])).any(1)
    return lost.view_as(accepted)
