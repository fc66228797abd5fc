"""Counts trussnet's votes into fruits and stem, and draws their surface."""

from __future__ import annotations

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.networks.interface import ACCEPTED, Completion, Fruits, Stem
from pcc_ensemble_ros.networks.trussnet import CELL, FRUIT_TRAITS, STEM_TRAITS, Votes
from pcc_ensemble_ros.ops.cluster_votes import cluster_votes, pool_votes
from pcc_ensemble_ros.ops.ellipsoids import spread_points, stretch

POINTS = 4096
_FRUIT_SLOTS, _STEM_SLOTS = 64, 256
_FAINTEST_VOTE = 0.1
_STEM_BAND = 1.75  # cells across a stem that vote for it


def complete(votes: Votes, distance: Tensor, phases: Tensor) -> Completion:
    """`distance` and `phases` have one entry for each row of `votes`."""
    fruits, stem = _count_fruits(votes, distance), _read_stem(votes, distance)
    sideways = F.normalize(stem.directions.roll(1, -1).cross(stem.directions + 0.1, dim=-1), dim=-1)
    first = F.normalize(sideways.cross(stem.directions, dim=-1), dim=-1)
    around = torch.stack([first, stem.directions.cross(first, dim=-1)], dim=-1)
    tubes = torch.cat(
        [around * stem.radii[..., None, None], stem.directions[..., None] * CELL / 2], dim=-1
    )
    skin = 4 * math.pi * fruits.radii**2 * (fruits.confidence >= ACCEPTED)
    bark = 2 * math.pi * stem.radii * CELL / _STEM_BAND * (stem.confidence >= ACCEPTED)
    points, parts = spread_points(
        torch.cat([fruits.centres, stem.centres], dim=1),
        torch.cat([stretch(fruits.shapes) * fruits.radii[..., None, None], tubes], dim=1),
        torch.cat([skin, bark], dim=1),
        _FRUIT_SLOTS,
        phases,
        POINTS,
    )
    return Completion(points, parts, fruits, stem)


def _in_space(positions: Tensor, log_radii: Tensor, distance: Tensor) -> tuple[Tensor, Tensor]:
    """Undo the perspective in which votes are cast."""
    zoom = 1 + positions[..., 2:] / distance[:, None, None]
    centres = torch.cat([positions[..., :2] * zoom, positions[..., 2:]], dim=-1)
    return centres, log_radii.exp() * zoom[..., 0]


def _count_fruits(votes: Votes, distance: Tensor) -> Fruits:
    logits, positions, log_radii, log_errors, traits = (v[:, :2].flatten(1, 2) for v in votes)
    chance, errors = logits.sigmoid(), log_errors.exp()
    across, along = errors.unbind(-1)
    radii = log_radii.exp()
    priority = chance * (chance > _FAINTEST_VOTE) * radii / (across + along)
    flattened = positions * positions.new_tensor([1, 1, 0.6])  # depth is the less certain
    clusters = cluster_votes(flattened, 0.6 * radii, priority, _FRUIT_SLOTS)

    sharp, deep = chance / across**2, chance / along**2
    in_sight = chance * (torch.arange(chance.shape[1], device=chance.device) < chance.shape[1] // 2)
    sums = torch.stack([deep * positions[..., 2], deep * along, deep, chance, in_sight], dim=-1)
    ones = torch.ones_like(chance)
    z, depth_error, depth_weight, support, seen = pool_votes(
        sums, ones, clusters, _FRUIT_SLOTS
    ).unbind(-1)
    values = torch.cat([torch.stack([ones, across, log_radii], -1), positions[..., :2], traits], -1)
    means = pool_votes(values, sharp, clusters, _FRUIT_SLOTS)
    means = means / means[..., :1].clamp_min(1e-9)
    z, depth_error = (value / depth_weight.clamp_min(1e-9) for value in (z, depth_error))
    centres, radii = _in_space(
        torch.cat([means[..., 3:5], z[..., None]], -1), means[..., 2], distance
    )
    shapes, ripeness, visible, belonging = means[..., 5:].split(FRUIT_TRAITS, dim=-1)

    # A real fruit collects votes over its whole outline; those from its visible part count double.
    filled = (support + seen) * CELL**2 / (math.pi * (2 * means[..., 2]).exp())
    gaps = (centres[:, None] - centres[:, :, None]).norm(dim=-1)
    inside = gaps < 0.65 * (radii[:, None] + radii[..., None])
    displaced = (inside & (filled[:, None] > filled[..., None])).any(-1)
    belonging = belonging[..., 0].sigmoid()
    return Fruits(
        centres=centres,
        radii=radii,
        shapes=0.2 * shapes,
        ripeness=ripeness[..., 0].clamp(0, 1),
        visible=visible[..., 0].clamp(0, 1),
        belonging=belonging,
        error=means[..., 1].hypot(depth_error),
        confidence=filled.clamp_max(1) * (2 * belonging).clamp_max(1) * ~displaced,
    )


def _read_stem(votes: Votes, distance: Tensor) -> Stem:
    cells = votes.logits[:, 2].topk(_STEM_SLOTS, sorted=False).indices
    rows = torch.arange(len(cells), device=cells.device)[:, None]
    logits, positions, log_radii, log_errors, traits = (v[rows, 2, cells] for v in votes)
    centres, radii = _in_space(positions, log_radii, distance)
    directions, flags, _ = traits.split(STEM_TRAITS, dim=-1)
    main, peduncle, visible = flags.sigmoid().unbind(-1)
    error = log_errors.exp().norm(dim=-1)
    directions = F.normalize(directions, dim=-1)
    return Stem(centres, directions, radii, main, peduncle, visible, error, logits.sigmoid())
