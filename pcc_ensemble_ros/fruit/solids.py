"""Fruits as ellipsoids and pieces of stem as tubes, on which points are drawn."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.fruit.parts import (
    ACCEPTED,
    FRUIT_SLOTS,
    NO_PART,
    Agreement,
    Fruits,
    Proposals,
    Stem,
    of_parts,
)
from pcc_ensemble_ros.ops.backend import constant
from pcc_ensemble_ros.ops.ellipsoids import spread_points, stretch
from pcc_ensemble_ros.ops.nests import map_leaves

_STEM_BAND = 1.75  # cells across a stem that vote for it, whose tubes so overlap
_ASKEW = 0.02, 0.03, 1  # a direction along which no stem runs exactly


class Drawing(NamedTuple):
    points: Tensor  # (B, P, 3)
    parts: Tensor  # (B, P) the part that each lies on, or NO_PART


class Solids(NamedTuple):
    """(B, K, ...): the fruits, then a tube for each piece of stem."""

    centres: Tensor
    axes: Tensor  # (B, K, 3, 3) whose columns stretch a unit sphere or tube
    areas: Tensor  # by which they share the points
    parts: Tensor
    fruit_count: int

    def only(self, chosen: Tensor) -> Solids:
        """Those that make up the `chosen` parts, given as a (B, parts) mask."""
        return self._replace(areas=self.areas * of_parts(chosen, self.parts))

    def draw(self, count: int, phases: Tensor | None = None) -> Drawing:
        """Even points. Rows of different (B,) `phases`, from 0 to 1, interleave."""
        if phases is None:
            phases = torch.full_like(self.areas[:, 0], 0.5)
        points, solids = spread_points(
            self.centres, self.axes, self.areas, self.fruit_count, phases, count
        )
        parts = self.parts.gather(1, solids.clamp_min(0))
        return Drawing(points, torch.where(solids < 0, NO_PART, parts))


def _solids(fruits: Fruits, stem: Stem, shares: Tensor, parts: Tensor, cell: float) -> Solids:
    """A piece of stem is one `cell` long. `shares` multiply the areas."""
    askew = constant(_ASKEW, stem.radii.device).expand_as(stem.directions)
    first = F.normalize(askew.cross(stem.directions, dim=-1), dim=-1)
    second = stem.directions.cross(first, dim=-1)
    radii = stem.radii[..., None]
    tubes = torch.stack([first * radii, second * radii, stem.directions * cell / 2], dim=-1)
    ellipsoids = stretch(fruits.shapes) * fruits.radii[..., None, None]
    areas = 2 * math.pi * torch.cat([2 * fruits.radii**2, stem.radii * cell], dim=1)
    return Solids(
        centres=torch.cat([fruits.centres, stem.centres], dim=1),
        axes=torch.cat([ellipsoids, tubes], dim=1),
        areas=areas * shares,
        parts=parts,
        fruit_count=fruits.radii.shape[1],
    )


def agreed_solids(agreement: Agreement, cell: float) -> Solids:
    """The stem is made of all members' pieces, as the agreed nodes are too coarse for a pedicel."""
    proposals = agreement.proposals
    crops, members, _ = proposals.stem_parts.shape
    pieces = Stem(*(column.flatten(1, 2) for column in proposals.stem))
    piece_shares = (pieces.confidence >= ACCEPTED) / members / _STEM_BAND
    shares = F.pad(piece_shares, (FRUIT_SLOTS, 0), value=1)
    fruit_parts = torch.arange(FRUIT_SLOTS, device=shares.device).expand(crops, -1)
    parts = torch.cat([fruit_parts, proposals.stem_parts.flatten(1)], dim=1)
    return _solids(agreement.fruits, pieces, shares, parts, cell)


def draw_proposals(proposals: Proposals, cell: float, count: int) -> list[Drawing]:
    """Each member's own completion of each crop."""
    crops, members, _ = proposals.stem_parts.shape
    fruits, stem, fruit_parts, stem_parts = map_leaves(lambda each: each.flatten(0, 1), proposals)
    stem_shares = (stem.confidence >= ACCEPTED) / _STEM_BAND
    shares = torch.cat([fruits.confidence >= ACCEPTED, stem_shares], dim=1)
    solids = _solids(fruits, stem, shares, torch.cat([fruit_parts, stem_parts], dim=1), cell)
    phases = (torch.arange(members, device=shares.device) + 0.5) / members
    points, parts = solids.draw(count, phases.repeat(crops))
    return [Drawing(points[first::members], parts[first::members]) for first in range(members)]
