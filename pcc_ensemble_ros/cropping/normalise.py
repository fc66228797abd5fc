"""Turns crops into what members see, from the partial cloud alone. Training uses this too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.networks.interface import PIXEL, VIEW_HEIGHT, VIEW_WIDTH, Observation
from pcc_ensemble_ros.ops.backend import constant
from pcc_ensemble_ros.ops.rasterize import rasterize
from pcc_ensemble_ros.ops.ray_density import ray_counts, ray_spacings

_MARGIN = 0.015  # metres around a crop, for fruit that reaches behind a leaf
_RELATIVE_MARGIN = 1.1


class Normalisation(NamedTuple):
    """B similarity transforms: metres = centre + scale * normalised @ axes."""

    centre: Tensor  # (B, 3)
    axes: Tensor  # (B, 3, 3), an axis a row
    scale: Tensor  # (B,)

    def to_metres(self, points: Tensor) -> Tensor:
        return self.centre[:, None] + points @ (self.axes * self.scale[:, None, None])

    def from_metres(self, points: Tensor) -> Tensor:
        return (points - self.centre[:, None]) @ (self.axes.mT / self.scale[:, None, None])

    def projections(self) -> Tensor:
        """(B, 3, 3) from the optical frame to view pixels, with depth in normalised units."""
        focal = self.centre.norm(dim=1) / self.scale / PIXEL
        middle = constant(((VIEW_WIDTH - 1) / 2, (VIEW_HEIGHT - 1) / 2), self.axes.device)[:, None]
        across = self.axes[:, :2] * focal[:, None, None] + middle * self.axes[:, 2:]
        return torch.cat([across, self.axes[:, 2:]], dim=1) / self.scale[:, None, None]


def _looking_along(rays: Tensor, rights: Tensor) -> Tensor:
    """(B, 3, 3) rows of right, down and forward."""
    downs = torch.linalg.cross(rays, rights)
    return F.normalize(torch.stack([torch.linalg.cross(downs, rays), downs, rays], dim=1), dim=2)


def _fit(crops: list[Tensor]) -> Normalisation:
    """Aim at each (3, n) crop, roll its long side level and zoom until it fits the view."""
    rays = [crop * crop.square().sum(0).rsqrt() for crop in crops]
    rights = constant((1, 0, 0), crops[0].device)[None]
    axes = _looking_along(torch.stack([each.mean(1) for each in rays]), rights)
    across = [plane @ each for plane, each in zip(axes[:, :2], rays, strict=True)]
    xx, xy, _, yy = torch.stack([each @ each.T for each in across]).flatten(1).T[..., None]
    roll = torch.atan2(2 * xy, xx - yy) / 2
    axes = _looking_along(axes[:, 2], axes[:, 0] * roll.cos() + axes[:, 1] * roll.sin())

    turned = [turn @ crop for turn, crop in zip(axes, crops, strict=True)]
    tangents = [each[:2] / each[2].clamp_min(1e-3) for each in turned]
    low = torch.stack([each.amin(1) for each in tangents])
    high = torch.stack([each.amax(1) for each in tangents])
    axes = _looking_along(
        axes[:, 2] + (((low + high) / 2)[:, None] @ axes[:, :2])[:, 0], axes[:, 0]
    )
    depths = [(ray @ crop).median() for ray, crop in zip(axes[:, 2], crops, strict=True)]
    distance = torch.stack(depths)[:, None]
    half = (high - low) / 2 * distance * _RELATIVE_MARGIN + _MARGIN
    scale = torch.maximum(half[:, 0], half[:, 1] * VIEW_WIDTH / VIEW_HEIGHT)
    return Normalisation(axes[:, 2] * distance, axes, scale)


def observe(
    points: Tensor,
    colours: Tensor,
    labels: Tensor,
    crops: Sequence[Tensor],
    spacings: Tensor | None = None,
) -> tuple[Observation, Normalisation]:
    """The views of `crops`, where crop i is the (n, 3) `points` whose label is i.

    `spacings` are the crops' `ray_spacings`, if the caller has them.
    """
    if spacings is None:
        spacings = ray_spacings(torch.stack([ray_counts(crop) for crop in crops]))
    normalisation = _fit([crop.T.contiguous() for crop in crops])
    distance = normalisation.centre.norm(dim=1) / normalisation.scale
    gaps, size = spacings * distance / PIXEL, (VIEW_HEIGHT, VIEW_WIDTH)
    view = rasterize(points, colours, labels, normalisation.projections(), gaps, size)
    return Observation(view, distance, normalisation.scale), normalisation
