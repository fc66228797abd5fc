"""The rules for making one cloud out of the members' clouds."""

from __future__ import annotations

import torch

from pcc_ensemble_ros.networks.runner import Runner
from pcc_ensemble_ros.settings import PoolCriterion
from pcc_ensemble_ros.surface.consensus import consensus
from pcc_ensemble_ros.surface.pool import Pool, as_mask, draw
from pcc_ensemble_ros.surface.support import fused, voted


def combine(
    criterion: PoolCriterion, pool: Pool, count: int, combiner: Runner | None = None
) -> Pool:
    """The pool with its points perhaps moved, and only those to keep still usable."""
    if criterion == "aggregation":
        return pool
    if criterion == "consensus":
        return consensus(pool, count, combiner)
    if criterion in ("voting", "fusion"):
        pool = voted(pool) if criterion == "voting" else fused(pool)
    if count >= pool.usable.shape[1]:
        return pool
    weights = torch.ones_like(pool.chamfers)
    if criterion == "performance":
        # The thesis's formula would favour the worse members; its text asks for the inverse.
        weights = 1 / (pool.chamfers * pool.sizes)
    return pool._replace(
        usable=as_mask(draw(pool.per_point(weights) * pool.usable, count), pool.usable)
    )
