"""Completed points, each tied to a fruit or a piece of stem and held against the camera's view."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from pcc_ensemble_ros.ensemble.agreement import Agreement
from pcc_ensemble_ros.networks.interface import ACCEPTED, Observation
from pcc_ensemble_ros.perception.sight import Sight, look_at


class Surface(NamedTuple):
    """T points for each of B crops, in its normalised frame."""

    points: Tensor
    parts: Tensor  # as in `Agreement`
    sight: Sight
    kept: Tensor


def bare_surface(
    points: Tensor, agreement: Agreement, accepted: Tensor, observation: Observation
) -> Surface:
    """For a point network's output. Its parts only colour it and set its uncertainty."""
    fruits, stem = agreement.fruits, agreement.stem
    centres = torch.cat([fruits.centres, stem.centres], dim=1)
    radii = torch.cat([fruits.radii, stem.radii], dim=1)
    stands = torch.cat([accepted, stem.confidence >= ACCEPTED], dim=1)
    off_skin = (torch.cdist(points, centres) - torch.where(stands, radii, -1e3)[:, None]).abs()
    sight = look_at(points, observation)
    return Surface(points, off_skin.argmin(-1), sight, ~sight.in_free_space)


def joined(surfaces: Sequence[Surface]) -> Surface:
    if len(surfaces) == 1:
        return surfaces[0]
    points, parts, sights, kept = zip(*surfaces, strict=True)
    sight = Sight(*(torch.cat(values, 1) for values in zip(*sights, strict=True)))
    return Surface(torch.cat(points, 1), torch.cat(parts, 1), sight, torch.cat(kept, 1))
