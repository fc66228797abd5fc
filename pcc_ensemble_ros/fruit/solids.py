"""Draws the surface of the fruits and stem that trussnet votes for."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.fruit.votes import count_fruits
from pcc_ensemble_ros.networks.interface import ACCEPTED, Completion, Fruits, Stem
from pcc_ensemble_ros.networks.trussnet import CELL, STEM_TRAITS, Votes, in_space
from pcc_ensemble_ros.ops.backend import constant
from pcc_ensemble_ros.ops.ellipsoids import spread_points, stretch

POINTS = 4096
_STEM_SLOTS = 256
STEM_BAND = 1.75  # cells across a stem that vote for it


def complete(votes: Votes, distance: Tensor, phases: Tensor, count: int) -> Completion:
    """`distance` and `phases` have one entry for each row of `votes`."""
    fruits, stem = count_fruits(votes, distance), _read_stem(votes, distance)
    if not count:
        return Completion(stem.centres[:, :0], stem.radii[:, :0].long(), fruits, stem)
    shares = torch.cat(
        [fruits.confidence >= ACCEPTED, (stem.confidence >= ACCEPTED) / STEM_BAND], 1
    )
    return Completion(*Solids.of(fruits, stem).draw(shares, phases, count), fruits, stem)


class Solids(NamedTuple):
    """The fruits, then a tube at each piece of stem."""

    centres: Tensor
    axes: Tensor
    areas: Tensor
    spheres: int

    @classmethod
    def of(cls, fruits: Fruits, stem: Stem) -> Solids:
        askew = constant((0.02, 0.03, 1), stem.radii.device).expand_as(stem.directions)
        first = F.normalize(askew.cross(stem.directions, dim=-1), dim=-1)
        around = torch.stack([first, stem.directions.cross(first, dim=-1)], dim=-1)
        tubes = torch.cat(
            [around * stem.radii[..., None, None], stem.directions[..., None] * CELL / 2], dim=-1
        )
        return cls(
            torch.cat([fruits.centres, stem.centres], dim=1),
            torch.cat([stretch(fruits.shapes) * fruits.radii[..., None, None], tubes], dim=1),
            2 * math.pi * torch.cat([2 * fruits.radii**2, stem.radii * CELL], dim=1),
            fruits.radii.shape[1],
        )

    def draw(self, shares: Tensor, phases: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Even points and their solids, whose areas `shares` multiply."""
        return spread_points(
            self.centres, self.axes, self.areas * shares, self.spheres, phases, count
        )


def _read_stem(votes: Votes, distance: Tensor) -> Stem:
    cells = votes.logits[:, 2].topk(_STEM_SLOTS, sorted=False).indices
    rows = torch.arange(len(cells), device=cells.device)[:, None]
    logits, positions, log_radii, log_errors, traits = (v[rows, 2, cells] for v in votes)
    centres, radii = in_space(positions, log_radii, distance)
    directions, flags, _ = traits.split(STEM_TRAITS, dim=-1)
    main, peduncle, visible = flags.sigmoid().unbind(-1)
    error = log_errors.exp().norm(dim=-1)
    directions = F.normalize(directions, dim=-1)
    return Stem(centres, directions, radii, main, peduncle, visible, error, logits.sigmoid())
