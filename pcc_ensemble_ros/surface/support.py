"""What the other members say of each point: the thesis's regional voting, and its fusion."""

from __future__ import annotations

import torch
from torch import Tensor

from pcc_ensemble_ros.ops.farthest import take
from pcc_ensemble_ros.ops.nearest import nearest
from pcc_ensemble_ros.surface.pool import Pool

_REGION = 2.5  # in typical distances between two members' points
_OUT_OF_REACH = 1e9


def _counterparts(pool: Pool) -> tuple[Tensor, Tensor]:
    """(B, T, members, 3) each member's nearest point, and whether that is in the point's region."""
    clouds = [
        torch.where(usable[..., None], points, _OUT_OF_REACH) for points, usable in pool.clouds()
    ]
    found = torch.stack([take(cloud, nearest(pool.points, cloud)) for cloud in clouds], dim=2)
    distances = (found - pool.points[:, :, None]).norm(dim=-1)
    to_others = distances.topk(min(2, len(clouds)), largest=False).values[..., -1]
    typical = torch.where(pool.usable, to_others, torch.nan).nanmedian(1).values
    return found, distances <= _REGION * typical[:, None, None]


def voted(pool: Pool) -> Pool:
    """Without the points in whose region no other member has one."""
    supporters = _counterparts(pool)[1].sum(-1)
    return pool._replace(usable=pool.usable & (supporters >= min(2, len(pool.counts))))


def fused(pool: Pool) -> Pool:
    """With each point at the mean of the members' nearest points in its region."""
    found, near = _counterparts(pool)
    weights = (near / pool.chamfers)[..., None]
    means = (found * weights).sum(2) / weights.sum(2).clamp_min(1e-12)
    return pool._replace(points=torch.where(pool.usable[..., None], means, pool.points))
