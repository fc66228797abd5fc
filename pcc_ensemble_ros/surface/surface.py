"""Completed points, each tied to a fruit or a piece of stem and held against the camera's view."""

from __future__ import annotations

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.cropping.normalise import Normalisation
from pcc_ensemble_ros.fruit.agreement import Agreement, Redrawing
from pcc_ensemble_ros.fruit.sight import Sight, look_at
from pcc_ensemble_ros.fruit.vetting import vet
from pcc_ensemble_ros.networks.interface import ACCEPTED, Observation
from pcc_ensemble_ros.ops.farthest import take
from pcc_ensemble_ros.settings import Criterion
from pcc_ensemble_ros.surface.criteria import combine
from pcc_ensemble_ros.surface.members import Members
from pcc_ensemble_ros.surface.pool import Pool, shuffled

_TRIAL_POINTS = 1024  # enough to tell whether the camera saw through a fruit


class Surface(NamedTuple):
    """T points for each of B crops, in its normalised frame."""

    stands: Tensor  # (B, FRUIT_SLOTS + STEM_SLOTS) the agreed parts that are reported
    points: Tensor
    parts: Tensor  # as in `Agreement`
    sight: Sight
    kept: Tensor


def _on_parts(agreement: Agreement, stands: Tensor, sight: Sight) -> Surface:
    kept = F.pad(stands, (1, 0)).gather(1, agreement.parts + 1) & ~sight.in_free_space
    return Surface(stands, agreement.points, agreement.parts, sight, kept)


def _vetted(agreement: Agreement, view: Observation, frames: Normalisation) -> Surface:
    sight = look_at(agreement.points, view)
    return _on_parts(agreement, vet(agreement, sight, frames), sight)


def _nearest_parts(points: Tensor, agreement: Agreement, stands: Tensor) -> Tensor:
    """For a point network's output, they only colour it and set its uncertainty."""
    fruits, stem = agreement.fruits, agreement.stem
    centres = torch.cat([fruits.centres, stem.centres], dim=1)
    radii = torch.where(stands, torch.cat([fruits.radii, stem.radii], dim=1), -1e3)
    return (torch.cdist(points, centres) - radii[:, None]).abs().argmin(-1)


def _tried(redrawn: Redrawing, view: Observation, frames: Normalisation) -> Tensor:
    """Which agreed parts stand, where the members drew no points to judge them by."""
    agreement = redrawn.agreement
    likely = F.pad(agreement.fruits.confidence >= ACCEPTED, (0, agreement.stem.radii.shape[1]))
    return _vetted(redrawn(likely, _TRIAL_POINTS), view, frames).stands


def agreed_surface(
    agreement: Agreement, view: Observation, frames: Normalisation, count: int
) -> Surface:
    """The consensus of trussnets: their agreed fruit and stem, drawn evenly."""
    redrawn = Redrawing(agreement)
    stands = _tried(redrawn, view, frames)
    # Spare points, in no order, make up for those that the camera saw past.
    main, spare = (redrawn(stands, n) for n in (count, count // 4 + 7))
    order = shuffled(spare.parts.shape[1], stands.device)
    agreement = main._replace(
        points=torch.cat([main.points, spare.points[:, order]], dim=1),
        parts=torch.cat([main.parts, spare.parts[:, order]], dim=1),
    )
    surface = _on_parts(agreement, stands, look_at(agreement.points, view))
    return surface._replace(kept=surface.kept & (surface.kept.cumsum(1) <= count))


def pooled_surface(
    agreement: Agreement,
    others: list[Tensor],
    measured: Tensor,
    view: Observation,
    frames: Normalisation,
    members: Members,
    criterion: Criterion,
    count: int,
) -> Surface:
    """The criterion's choice of the trussnets' points and the `others`, in the camera's frame."""
    voters, drawn = members.drawing_voters, agreement.points
    own = _vetted(agreement, view, frames) if voters else None
    stands = own.stands if own else _tried(Redrawing(agreement), view, frames)
    clouds = [*(drawn.chunk(voters, dim=1) if own else ()), *map(frames.from_metres, others)]
    pool = Pool.of(clouds, members.chamfers, frames.from_metres(measured))
    bare = ~look_at(pool.points[:, drawn.shape[1] :], view).in_free_space
    usable = pool.usable & (torch.cat([own.kept, bare], dim=1) if own else bare)
    chosen = combine(criterion, pool._replace(usable=usable), count, members.combiner)
    if own and not others and chosen.points is pool.points:
        return own._replace(kept=chosen.usable)
    most = pool.usable.shape[1] if criterion == "aggregation" else count
    rows = chosen.usable.argsort(dim=1, descending=True, stable=True)[:, :most]
    points, unmoved = take(chosen.points, rows), take(pool.points, rows)
    points = torch.where(look_at(points, view).in_free_space[..., None], unmoved, points)
    sight = look_at(points, view)
    kept = chosen.usable.gather(1, rows)
    return Surface(stands, points, _nearest_parts(points, agreement, stands), sight, kept)
