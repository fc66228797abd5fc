"""The criterion `consensus`: moves the trusted members' points to one surface, evenly spaced."""

from __future__ import annotations

import torch
from torch import Tensor

from pcc_ensemble_ros.networks.combiner import POOLED
from pcc_ensemble_ros.networks.runner import Runner
from pcc_ensemble_ros.ops.cluster_votes import average_votes
from pcc_ensemble_ros.ops.farthest import farthest, spread, take
from pcc_ensemble_ros.ops.nearest import nearest
from pcc_ensemble_ros.ops.neighbours import neighbours
from pcc_ensemble_ros.surface.pool import Pool, as_mask, draw, resample
from pcc_ensemble_ros.surface.trust import point_weights

MEASURED = 1024  # measured points that the combiner reads

# For each point that is kept:
_AVERAGED = 8  # points that are moved, and among which it is centred
_CANDIDATES = 1.5  # points from which it is chosen
_MOVED = 0.85  # of the way; all of it pulls the guesses at hidden stems back into the crowd

# Doubtful places keep a few points: one there costs little, and may cover much.
_TYPICAL_ERROR = 0.5  # in the combiner's unit
_THINNING = 3.4  # how fast the density of points falls with their error
_DOUBT_IN_CENTRING = 0.15  # the power of that density by which a point pulls

_RELAXATIONS = 4
_OVERSHOOT = 1.4  # going past the middle settles in fewer rounds
_SOFTENING = 0.3  # mean distances; keeps the nearest point from holding a seed alone

# Without a combiner:
_NEIGHBOURS = 10
_LOCAL_SHARE = 0.5  # of the way to their mean
_LOCAL_ERROR = 0.3  # where the pool has its median density


def consensus(pool: Pool, count: int, combiner: Runner | None) -> Pool:
    measured = spread(pool.measured, MEASURED)
    weights = point_weights(pool, measured)
    drawn = draw(weights, max(_AVERAGED * count, POOLED))
    points = take(pool.points, drawn)
    context = resample(pool.points, weights, POOLED)
    on_surface, log_errors = (combiner or _locally_averaged)(context, measured, points)
    points = points.lerp(on_surface, _MOVED)

    relative_weights = weights.gather(1, drawn) / weights.amax(1, keepdim=True).clamp_min(1e-30)
    density = (1 + (log_errors.exp() / _TYPICAL_ERROR) ** 2) ** -_THINNING * (relative_weights > 0)
    candidates = max(int(_CANDIDATES * count), MEASURED)
    spaced = farthest(points[:, :candidates], min(count, points.shape[1]), density[:, :candidates])
    pulls = relative_weights * density**_DOUBT_IN_CENTRING
    centred = _relaxed(take(points, spaced), points, pulls)

    kept = drawn.gather(1, spaced)
    return pool._replace(
        points=pool.points.scatter(1, kept[..., None].expand(-1, -1, 3), centred),
        usable=as_mask(kept, weights > 0),
    )


def _locally_averaged(pool: Tensor, measured: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """Answers as a combiner does: where the pool is thin, a point is likely wrong."""
    around = take(pool, neighbours(points, pool, _NEIGHBOURS))
    reach = (around[:, :, -1] - points).norm(dim=-1) + 1e-9
    errors = _LOCAL_ERROR * reach / reach.median(1, keepdim=True).values
    return points.lerp(around.mean(2), _LOCAL_SHARE), errors.log()


def _relaxed(seeds: Tensor, points: Tensor, weights: Tensor) -> Tensor:
    """Rounds of k-medians: each (B, K, 3) seed moves to the middle of the points nearest to it."""
    for _ in range(_RELAXATIONS):
        cells = nearest(points, seeds)
        distances = (points - take(seeds, cells)).norm(dim=-1)
        pull = weights / (distances + _SOFTENING * distances.mean(1, keepdim=True) + 1e-12)
        means, totals = average_votes(points, pull, cells, seeds.shape[1])
        seeds = torch.where(totals[..., None] > 1e-6, seeds.lerp(means, _OVERSHOOT), seeds)
    return seeds
