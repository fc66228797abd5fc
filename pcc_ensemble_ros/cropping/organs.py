"""Counts the segmenter's votes into fruits and pieces of stalk."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.networks.linker import Organs
from pcc_ensemble_ros.networks.segmenter import (
    FRUIT,
    MAIN_STEM,
    STALK,
    OrganVotes,
    Segmentation,
    embed,
)
from pcc_ensemble_ros.ops.cluster_votes import average_votes, cluster_votes
from pcc_ensemble_ros.ops.rasterize import Raster

MOST_ORGANS = {FRUIT: 256, STALK: 256}
_FAINTEST_VOTE = {FRUIT: 0.15, STALK: 0.25}
_LOOSEST_VOTE = 0.035  # metres of expected error
_LEAST_SUPPORT = {FRUIT: 0.08, STALK: 0.6}  # see `Organs.support`
_DEPTH_WEIGHT = 0.6  # when matching votes, as depth is the less certain
_FRUIT_REACH = 0.6  # radii around a vote in which it claims others; a loose one claims up to 1
_STALK_REACH = 0.009  # metres, and likewise
_STEM_REACH = 0.018
_NEAREST = 0.05  # metres of depth


class Ballot(NamedTuple):
    """(V, ...) the votes that count in one layer, and the organ that each went to."""

    cells: Tensor  # flat indices
    weights: Tensor
    organs: Tensor  # numbered within the layer; its count of organs for none


class Counted(NamedTuple):
    organs: Organs  # the fruits first
    ballots: list[Ballot]  # by layer


def count_organs(
    found: Segmentation, raster: Raster, projection: Tensor, max_range: float
) -> Counted:
    """Of the first image, which has that (3, 3) `projection`."""
    layers = [_count(layer, found, raster, projection, max_range) for layer in (FRUIT, STALK)]
    tables, ballots = zip(*layers, strict=True)
    return Counted(Organs.unpacked(torch.cat(tables)), list(ballots))


def _chances(layer: int, found: Segmentation) -> Tensor:
    """(cells, 4) as in `Organs`."""
    stalks = found.stalks[0].flatten(0, 1)
    if layer == STALK:
        return F.pad(stalks.sigmoid(), (0, 1))
    return F.pad(found.fruit[0].reshape(-1, 1).sigmoid(), (stalks.shape[1], 0))


def _single_votes(
    layer: int,
    cells: Tensor,
    chances: Tensor,
    found: Segmentation,
    raster: Raster,
    projection: Tensor,
) -> Organs:
    """What each of those cells, which have those `chances`, says by itself."""
    rows = cells // found.fruit.shape[2]
    columns = cells % found.fruit.shape[2]
    stride = raster.depth.shape[2] // found.fruit.shape[2]
    votes = OrganVotes.of(found.votes[0, rows, columns, layer])
    focal = projection[0, 0]
    middles = torch.stack([columns, rows], dim=1) * stride + (stride - 1) / 2 - projection[:2, 2]
    rays = F.pad((middles + votes.across) / focal, (0, 1), value=1)
    across, along = votes.vector.split([2, 1], dim=1)
    radii = votes.log_radius.exp()

    # Its embedding is that of the surface, and its colour that of the middle pixel.
    pixel = rows * stride + stride // 2, columns * stride + stride // 2
    surface = F.pad(middles / focal, (0, 1), value=1) * votes.depth[:, None]
    outline_cells = math.pi * (radii / stride) ** 2
    return Organs(
        centres=rays * votes.depth[:, None],
        radii=radii * votes.depth / focal,
        vectors=F.pad(across, (0, 1)) + rays * along,
        errors=votes.log_error.exp(),
        chances=chances,
        support=1 / outline_cells if layer == FRUIT else torch.ones_like(radii),
        colours=raster.colour[0][pixel],
        ripeness=found.ripeness[0, rows, columns],
        embeddings=embed(surface, found.offsets[0, rows, columns]),
    )


def _count(
    layer: int, found: Segmentation, raster: Raster, projection: Tensor, max_range: float
) -> tuple[Tensor, Ballot]:
    """The packed organs of one layer."""
    every = OrganVotes.of(found.votes[0, :, :, layer].flatten(0, 1))
    chances = _chances(layer, found)
    chance = chances.sum(1)
    counts = (chance > _FAINTEST_VOTE[layer]) & (every.log_error < math.log(_LOOSEST_VOTE))
    cells = (counts & (every.depth > _NEAREST) & (every.depth < max_range)).nonzero()[:, 0]
    votes = _single_votes(layer, cells, chances[cells], found, raster, projection)
    chance = chance[cells]
    if not len(cells):
        return votes.packed(), Ballot(cells, chance, cells)

    if layer == FRUIT:
        reaches = (2 * votes.errors).clamp(_FRUIT_REACH * votes.radii, votes.radii)
    else:
        reaches = torch.where(votes.chances[:, MAIN_STEM] > chance / 2, _STEM_REACH, _STALK_REACH)
    z_weights = torch.full_like(reaches, _DEPTH_WEIGHT)
    weights = chance / votes.errors
    most = MOST_ORGANS[layer]
    clusters = cluster_votes(
        votes.centres[None], reaches[None], z_weights[None], (weights * reaches)[None], most
    )
    means = Organs.unpacked(
        average_votes(votes.packed()[None], weights[None], clusters, most)[0][0]
    )
    total_chance = torch.bincount(clusters[0], chance, most + 1)[:most]
    means = means._replace(support=means.support * total_chance)

    kept = means.support > _LEAST_SUPPORT[layer]
    numbers = torch.where(F.pad(kept, (0, 1)), F.pad(kept.cumsum(0) - 1, (0, 1)), kept.sum())
    return means.packed()[kept], Ballot(cells, weights, numbers[clusters[0]])
