"""Counts trussnet's votes into fruits."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from pcc_ensemble_ros.networks.interface import AXIS_WEIGHTS, HIDDEN, Fruits
from pcc_ensemble_ros.networks.trussnet import CELL, FRUIT_TRAITS, Votes, in_space
from pcc_ensemble_ros.ops.backend import constant
from pcc_ensemble_ros.ops.cluster_votes import average_votes, cluster_votes, pool_votes

SLOTS = 64
_FAINTEST_VOTE = 0.1
_HIDDEN_ALLOWANCE = 1.5  # the votes for a hidden fruit scatter, and some miss its cluster


def count_fruits(votes: Votes, distance: Tensor) -> Fruits:
    logits, positions, log_radii, log_errors, traits = (v[:, :2].flatten(1, 2) for v in votes)
    chance, radii = logits.sigmoid(), log_radii.exp()
    across, along = log_errors.exp().unbind(-1)
    priority = chance * (chance > _FAINTEST_VOTE) * radii / (across + along)
    flattened = positions * constant(AXIS_WEIGHTS, positions.device)
    reaches = (across + along).clamp(0.6 * radii, radii)
    clusters = cluster_votes(flattened, reaches, priority, SLOTS)

    def mean(weights: Tensor, *columns: Tensor) -> Tensor:
        return average_votes(torch.dstack(columns), weights, clusters, SLOTS)[0]

    flat = mean(chance / across**2, positions[..., :2], log_radii, across, traits)
    deep = mean(chance / along**2, positions[..., 2], along)
    centres, radii = in_space(torch.cat([flat[..., :2], deep[..., :1]], -1), flat[..., 2], distance)
    shapes, ripeness, visible, belonging = flat[..., 4:].split(FRUIT_TRAITS, dim=-1)

    layers = torch.eye(2, device=chance.device).repeat_interleave(chance.shape[1] // 2, dim=0)
    outline = math.pi * (2 * flat[..., 2:3]).exp() / CELL**2
    seen, unseen = (
        pool_votes(layers.expand(len(chance), -1, -1), chance, clusters, SLOTS) / outline
    ).unbind(-1)
    fruits = Fruits(
        centres=centres,
        radii=radii,
        shapes=0.2 * shapes,
        ripeness=ripeness[..., 0].clamp(0, 1),
        # The stated share assumes that the fruit exists; the votes say whether any of it showed.
        visible=visible[..., 0].clamp(0, 1).minimum(1.5 * seen),
        belonging=belonging[..., 0].sigmoid(),
        error=flat[..., 3].hypot(deep[..., 1]),
        confidence=2.8 * seen + unseen,  # what was seen counts for more than what is supposed
    )
    return fruits._replace(confidence=_confidence(fruits))


def _confidence(fruits: Fruits) -> Tensor:
    """A real fruit has votes all over its outline, is well placed, and overlaps no better one."""
    support, looseness = fruits.confidence, fruits.error / fruits.radii
    gaps = (fruits.centres[:, None] - fruits.centres[:, :, None]).norm(dim=-1)
    least = (0.65 + 0.25 * looseness).clamp_max(0.8)[..., None]
    overlaps = gaps < least * (fruits.radii[:, None] + fruits.radii[..., None])
    displaced = (overlaps & (support[:, None] > support[..., None])).any(-1)
    support = torch.where(fruits.visible < HIDDEN, _HIDDEN_ALLOWANCE * support, support)
    factors = torch.stack([support, 1.5 - looseness, 2 * fruits.belonging]).clamp(0, 1)
    return factors.prod(0) * ~displaced
