"""The fruits and stem on which the members agree, and how far they disagree."""

from __future__ import annotations

from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.fruit.parts import (
    ACCEPTED,
    FRUIT_SLOTS,
    NO_PART,
    STEM_SLOTS,
    Agreement,
    Fruits,
    Proposals,
    Stem,
    depth_weights,
)
from pcc_ensemble_ros.ops.cluster_votes import average_columns, cluster_votes
from pcc_ensemble_ros.ops.nests import map_leaves

Kind = TypeVar("Kind", Fruits, Stem)

_FAINTEST_PROPOSAL = 0.1  # fainter ones are left out
_FRUIT_REACH = 0.6  # radii within which two members mean the same fruit
_STEM_REACH = 1.3  # cells within which pieces make one node
_PIECES_A_NODE = 3.0  # that one member gives for a stretch of stem as long as a node


def agree(fruits: Fruits, stem: Stem, cell: float) -> Agreement:
    """From the (B, M, ...) proposals of M members, whose cells have this side."""
    agreed_fruits, fruit_slots = _merge(fruits, _FRUIT_REACH * fruits.radii, FRUIT_SLOTS)
    agreed_fruits = agreed_fruits._replace(confidence=agreed_fruits.confidence.clamp_max(1))

    nodes, node_slots = _merge(stem, torch.full_like(stem.radii, _STEM_REACH * cell), STEM_SLOTS)
    nodes = nodes._replace(
        directions=F.normalize(nodes.directions, dim=-1),
        confidence=(nodes.confidence * (2 * ACCEPTED / _PIECES_A_NODE)).clamp_max(1),
    )

    fruit_parts = torch.where(fruit_slots < FRUIT_SLOTS, fruit_slots, NO_PART)
    stem_parts = torch.where(node_slots < STEM_SLOTS, FRUIT_SLOTS + node_slots, NO_PART)
    return Agreement(agreed_fruits, nodes, Proposals(fruits, stem, fruit_parts, stem_parts))


def _merge(proposed: Kind, reaches: Tensor, slots: int) -> tuple[Kind, Tensor]:
    """Average the (B, M, K) proposals that lie within `reaches` of one another.

    Returns (B, slots) parts, whose confidence is summed over their proposals and divided by M,
    and the (B, M, K) slot of each proposal, which is `slots` for one that found none.
    """
    members = reaches.shape[1]
    pooled: Kind = map_leaves(lambda column: column.flatten(1, 2), proposed)
    priority = pooled.confidence * (pooled.confidence > _FAINTEST_PROPOSAL)
    reaches = reaches.flatten(1)
    z_weights = depth_weights(reaches / _FRUIT_REACH, pooled.error)
    clusters = cluster_votes(pooled.centres, reaches, z_weights, priority, slots)

    squared_centres = pooled.centres.square().sum(-1)
    means, total_confidence = average_columns(
        [*pooled, squared_centres], pooled.confidence, clusters, slots
    )
    mean_square = means.pop()
    merged = type(proposed)(*means)
    disagreement = (mean_square - merged.centres.square().sum(-1)).clamp_min(0)  # a variance
    merged = merged._replace(
        error=(merged.error**2 + disagreement).sqrt(), confidence=total_confidence / members
    )
    return merged, clusters.view_as(proposed.confidence)


def left_over(proposals: Proposals) -> Tensor:
    """(B,) how many sure fruits a member proposed, on average, that found no free slot."""
    unplaced = (proposals.fruit_parts == NO_PART) & (proposals.fruits.confidence >= ACCEPTED)
    return unplaced.sum(2).float().mean(1)
