"""Counts one trussnet's votes into fruits and pieces of stem."""

from __future__ import annotations

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.fruit.parts import HIDDEN, Fruits, Stem, depth_weights
from pcc_ensemble_ros.networks.trussnet import (
    FRUIT_LAYERS,
    SHAPE_GAIN,
    STEM,
    FruitTraits,
    StemTraits,
    Votes,
    in_space,
)
from pcc_ensemble_ros.ops.cluster_votes import average_columns, cluster_votes, pool_votes

_FRUITS = 64  # that one member may propose for a crop
_STEM_PIECES = 256
_FAINTEST_VOTE = 0.1  # fainter ones join no cluster
_LEAST_REACH = 0.6  # radii around a vote in which it claims others; a loose one claims up to 1

# A fruit's support is the share of its outline that voted for it. What was seen counts for more
# than what is supposed: a fruit with 36% of its outline in sight has full support.
_SEEN_WEIGHT = 2.8
_HIDDEN_ALLOWANCE = 1.5  # the votes for a hidden fruit scatter, and some miss its cluster
_VISIBLE_ALLOWANCE = 1.5  # by which the stated visible share may exceed the votes' own

# The cropper saw what a fruit hangs on, and a trussnet may see a fruit that the cropper missed.
_CROPPERS_SAY = 0.6  # in whether a fruit belongs to the crop
_SLIVER = 0.02  # of its outline; of a fruit with less in sight, the cropper knows nothing

# Looseness is a fruit's expected error in radii.
_DEPTH_DOUBT = 1.5  # times the error across the ray, up to which that along it counts
_HOPELESS_LOOSENESS = 1.5  # its confidence falls to 0 here, and starts to fall 1 earlier
# Two fruits are one when their centres are nearer than this share of their radii's sum.
_OVERLAP = 0.42
_OVERLAP_PER_LOOSENESS = 0.25
_WIDEST_OVERLAP = 0.8


def count_fruits(votes: Votes, distance: Tensor, on_crop: Tensor, cell: float) -> Fruits:
    """(B, _FRUITS) fruits, given the camera's (B,) `distance` and the side of a `cell`.

    `on_crop` (B, cells) is the share of each cell that the cropper gave to this crop.
    """
    votes = Votes(*(column[:, FRUIT_LAYERS].flatten(1, 2) for column in votes))
    chance = votes.logits.sigmoid()
    across_error, along_error = votes.log_errors.exp().unbind(-1)
    clusters = _cluster(votes, chance, across_error, along_error)

    # Each vote counts by its own stated precision, which differs across and along the ray.
    uv, z = votes.positions.split([2, 1], dim=-1)
    (uv, log_radii, mean_across_error, traits), _ = average_columns(
        [uv, votes.log_radii, across_error, votes.traits],
        chance / across_error**2,
        clusters,
        _FRUITS,
    )
    (z, mean_along_error), _ = average_columns(
        [z, along_error], chance / along_error**2, clusters, _FRUITS
    )
    centres, radii = in_space(torch.cat([uv, z], dim=-1), log_radii, distance)
    stated = FruitTraits.of(traits)

    outline_cells = math.pi * (2 * log_radii).exp() / cell**2
    tallies = _tallies(chance, on_crop, clusters) / outline_cells[..., None]
    seen, unseen, cropped = tallies.unbind(-1)
    belonging = stated.belonging.sigmoid()
    croppers_view = (cropped + _SLIVER * belonging) / (seen + _SLIVER)
    support = _SEEN_WEIGHT * seen + unseen
    fruits = Fruits(
        centres=centres,
        radii=radii,
        shapes=SHAPE_GAIN * stated.shape,
        ripeness=stated.ripeness.clamp(0, 1),
        # The stated share assumes that the fruit exists; the votes say whether any of it showed.
        visible=stated.visible.clamp(0, 1).minimum(_VISIBLE_ALLOWANCE * seen),
        belonging=belonging.lerp(croppers_view, _CROPPERS_SAY),
        error=mean_across_error.hypot(mean_along_error),
        confidence=support,
    )
    # Poor depth leaves a fruit's distance in doubt, but not that it is there.
    doubt = mean_across_error.hypot(mean_along_error.minimum(_DEPTH_DOUBT * mean_across_error))
    return fruits._replace(confidence=_confidence(fruits, support, doubt / radii))


def _cluster(votes: Votes, chance: Tensor, across_error: Tensor, along_error: Tensor) -> Tensor:
    """(B, votes) each one's fruit. Sure and precise votes claim their neighbours first."""
    radii = votes.log_radii.exp()
    error = across_error + along_error
    priority = chance * (chance > _FAINTEST_VOTE) * radii / error
    reaches = error.clamp(_LEAST_REACH * radii, radii)
    z_weights = depth_weights(radii, along_error)
    return cluster_votes(votes.positions, reaches, z_weights, priority, _FRUITS)


def _tallies(chance: Tensor, on_crop: Tensor, clusters: Tensor) -> Tensor:
    """(B, _FRUITS, 3) the expected number of cells that saw each fruit, that suppose it, and that
    saw it within the crop.
    """
    ones = torch.ones_like(on_crop)
    zeros = torch.zeros_like(on_crop)
    seeing = torch.stack([ones, zeros, on_crop], dim=-1)
    supposing = torch.stack([zeros, ones, zeros], dim=-1)
    return pool_votes(torch.cat([seeing, supposing], dim=1), chance, clusters, _FRUITS)


def _confidence(fruits: Fruits, support: Tensor, looseness: Tensor) -> Tensor:
    """A real fruit has votes all over its outline, is well placed, and overlaps no better one."""
    gaps = (fruits.centres[:, None] - fruits.centres[:, :, None]).norm(dim=-1)
    overlap = (_OVERLAP + _OVERLAP_PER_LOOSENESS * looseness).clamp_max(_WIDEST_OVERLAP)
    overlaps = gaps < overlap[..., None] * (fruits.radii[:, None] + fruits.radii[..., None])
    displaced = (overlaps & (support[:, None] > support[..., None])).any(-1)

    support = torch.where(fruits.visible < HIDDEN, _HIDDEN_ALLOWANCE * support, support)
    placement = _HOPELESS_LOOSENESS - looseness
    belonging = 2 * fruits.belonging  # even odds are enough, as neighbours settle it later
    return torch.stack([support, placement, belonging]).clamp(0, 1).prod(0) * ~displaced


def count_stem(
    votes: Votes, distance: Tensor, layer: int = STEM, pieces: int = _STEM_PIECES
) -> Stem:
    """(B, pieces) a piece for each of the cells that vote most surely in that `layer`."""
    logits = votes.logits[:, layer]
    cells = logits.topk(min(pieces, logits.shape[1]), sorted=False).indices
    rows = torch.arange(len(cells), device=cells.device)[:, None]
    votes = Votes(*(column[rows, layer, cells] for column in votes))
    centres, radii = in_space(votes.positions, votes.log_radii, distance)
    stated = StemTraits.of(votes.traits)
    return Stem(
        centres=centres,
        directions=F.normalize(stated.direction, dim=-1),
        radii=radii,
        main=stated.main.sigmoid(),
        peduncle=stated.peduncle.sigmoid(),
        visible=stated.visible.sigmoid(),
        error=votes.log_errors.exp().norm(dim=-1),
        confidence=votes.logits.sigmoid(),
    )
