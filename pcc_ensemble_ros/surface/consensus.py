"""Trusts the members that fit, moves their points to one surface, and spaces them evenly."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from pcc_ensemble_ros.networks.combiner import POOLED
from pcc_ensemble_ros.ops.chamfer import gaps
from pcc_ensemble_ros.ops.cluster_votes import average_votes
from pcc_ensemble_ros.ops.farthest import farthest, spread, take
from pcc_ensemble_ros.ops.nearest import nearest
from pcc_ensemble_ros.ops.neighbours import neighbours
from pcc_ensemble_ros.surface.pool import Pool, as_mask, draw, resample

MEASURED = 1024
_COMPARED = 384  # points of each member
_TRUSTED, _DISTRUSTED = 1.35, 1.7  # a member's misfit, over the least
_PREFERENCE = 3  # the power of a member's training Chamfer distance
_CANDIDATES, _AVERAGED = 1.5, 8  # for each point kept
_RELAXATIONS, _OVERSHOOT = 4, 1.4  # going past the middle settles in fewer rounds
_MOVED = 0.85  # of the way; all of it pulls the guesses at hidden stems back into the crowd
_LOCAL = 10  # neighbours
_TYPICAL_ERROR, _THINNING = 0.5, 3.4


def trust(pool: Pool, measured: Tensor) -> Tensor:
    """(B, members) from 0 to 1. A member fits if it explains the measured points, and if it and
    the other members explain one another.
    """
    samples = [resample(points, usable, _COMPARED) for points, usable in pool.clouds()]
    count = len(samples)
    stacked = torch.stack(samples, dim=1)
    misfit = (
        gaps(measured.repeat_interleave(count, 0), stacked.flatten(0, 1)).mean(1).view(-1, count)
    )
    holes = torch.ones_like(misfit)
    if count > 1:
        apart = [
            gaps(stacked.flatten(1, 2), other).view(len(other), count, -1).mean(2)
            for other in samples
        ]
        own = torch.eye(count, dtype=torch.bool, device=measured.device)
        table = torch.stack(apart, -1).masked_fill(own, torch.nan)
        misfit = misfit + table.nanmedian(-1).values
        if count > 2:  # of two, the one that misses the other's points may well be the sound one
            holes = table.nanmedian(-2).values + 1e-9
            misfit = misfit + holes
    ratio = (misfit + 1e-9) / (misfit.amin(1, keepdim=True) + 1e-9)
    # Clumps on the surface, as an untrained network gives, show only by the area of their holes.
    ratio = ratio.maximum((holes / holes.median(1, keepdim=True).values).square())
    ratio = ratio / ratio.amin(1, keepdim=True)
    return ((_DISTRUSTED - ratio) / (_DISTRUSTED - _TRUSTED)).nan_to_num(0).clamp(0, 1)


def point_weights(pool: Pool, measured: Tensor) -> Tensor:
    trusted = trust(pool, measured[:, :_COMPARED])
    chamfers = torch.where(trusted > 0, pool.chamfers, torch.inf)
    merit = trusted * (chamfers.amin(1, keepdim=True) / chamfers) ** _PREFERENCE
    return pool.per_point(merit / pool.sizes) * pool.usable


def _locally_averaged(pool: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """Stands in for a combiner: where the pool is thin, a point is likely wrong."""
    around = take(pool, neighbours(points, pool, _LOCAL))
    reach = (around[:, :, -1] - points).norm(dim=-1) + 1e-9
    return points.lerp(around.mean(2), 0.5), (
        0.3 * reach / reach.median(1, keepdim=True).values
    ).log()


def _relaxed(seeds: Tensor, points: Tensor, weights: Tensor) -> Tensor:
    """Rounds of k-medians: each seed moves to the middle of the points nearest to it."""
    for _ in range(_RELAXATIONS):
        cells = nearest(points, seeds)
        distances = (points - take(seeds, cells)).norm(dim=-1)
        pull = weights / (distances + 0.3 * distances.mean(1, keepdim=True) + 1e-12)
        means, totals = average_votes(points, pull, cells, seeds.shape[1])
        seeds = torch.where(totals[..., None] > 1e-6, seeds.lerp(means, _OVERSHOOT), seeds)
    return seeds


def consensus(pool: Pool, count: int, combiner: nn.Module | None) -> Pool:
    measured = spread(pool.measured, MEASURED)
    weights = point_weights(pool, measured)
    chosen = draw(weights, max(_AVERAGED * count, POOLED))
    points, context = take(pool.points, chosen), resample(pool.points, weights, POOLED)
    points, log_errors = (
        combiner(context, measured, points) if combiner else _locally_averaged(context, points)
    )
    points = take(pool.points, chosen).lerp(points, _MOVED)
    own = weights.gather(1, chosen) / weights.amax(1, keepdim=True).clamp_min(1e-30)
    # Doubtful places keep a few points: one there costs little, and may cover much.
    closeness = (1 + (log_errors.exp() / _TYPICAL_ERROR) ** 2) ** -_THINNING * (own > 0)
    first = max(int(_CANDIDATES * count), MEASURED)
    spaced = farthest(points[:, :first], min(count, points.shape[1]), closeness[:, :first])
    seeds = _relaxed(take(points, spaced), points, own * closeness**0.15)
    kept = chosen.gather(1, spaced)
    return pool._replace(
        points=pool.points.scatter(1, kept[..., None].expand(-1, -1, 3), seeds),
        usable=as_mask(kept, weights > 0),
    )
