"""How far `consensus` trusts each member's cloud."""

from __future__ import annotations

import torch
from torch import Tensor

from pcc_ensemble_ros.ops.chamfer import gaps
from pcc_ensemble_ros.surface.pool import Pool, resample

_COMPARED = 384  # points of each member, and of the measured ones
# A member's misfit, over the least of any member:
_TRUSTED = 1.35
_DISTRUSTED = 1.7
_SOUND_HOLES = 1.35  # by which a trained member's holes often exceed the median member's in area
_PREFERENCE = 3  # the power of its training Chamfer distance by which a trusted member weighs less
_TINY = 1e-9


def point_weights(pool: Pool, measured: Tensor) -> Tensor:
    """(B, T) by trust and training Chamfer distance. A member's weight is shared by its points."""
    trusted = trust(pool, measured[:, :_COMPARED])
    chamfers = torch.where(trusted > 0, pool.chamfers, torch.inf)
    merit = trusted * (chamfers.amin(1, keepdim=True) / chamfers) ** _PREFERENCE
    return pool.per_point(merit / pool.sizes) * pool.usable


def trust(pool: Pool, measured: Tensor) -> Tensor:
    """(B, members) from 0 to 1. A member fits if it explains the measured points, and if it and
    the other members explain one another.
    """
    samples = torch.stack([resample(*cloud, _COMPARED) for cloud in pool.clouds()], dim=1)
    members = samples.shape[1]
    to_measured = gaps(measured.repeat_interleave(members, 0), samples.flatten(0, 1))
    misfit = to_measured.mean(1).view(-1, members)
    holes = torch.ones_like(misfit)
    if members > 1:
        apart = _apart(samples)
        strays = apart.nanmedian(-1).values
        misfit = misfit + strays
    if members > 2:  # of two, the one that misses the other's points may well be the sound one
        holes = apart.nanmedian(-2).values + _TINY
        misfit = misfit + holes

    ratio = (misfit + _TINY) / (misfit.amin(1, keepdim=True) + _TINY)
    # Clumps on the surface, as an untrained network gives, show only by the area of their holes.
    hole_area = (holes / holes.median(1, keepdim=True).values).square()
    ratio = ratio.maximum(hole_area / _SOUND_HOLES)
    ratio = ratio / ratio.amin(1, keepdim=True)
    return ((_DISTRUSTED - ratio) / (_DISTRUSTED - _TRUSTED)).nan_to_num(0).clamp(0, 1)


def _apart(samples: Tensor) -> Tensor:
    """(B, M, M) mean distance from the row's member to the column's, and NaN from itself, given
    (B, M, P, 3) samples.
    """
    shapes, members = samples.shape[:2]
    everyone = samples.flatten(1, 2)
    columns = [gaps(everyone, each).view(shapes, members, -1).mean(2) for each in samples.unbind(1)]
    itself = torch.eye(members, dtype=torch.bool, device=samples.device)
    return torch.stack(columns, dim=-1).masked_fill(itself, torch.nan)
