"""Turns crops into what members see, from the partial cloud alone. Training uses this too."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from pcc_ensemble_ros.networks.interface import PIXEL, VIEW_HEIGHT, VIEW_WIDTH, Observation
from pcc_ensemble_ros.ops.backend import constant
from pcc_ensemble_ros.ops.rasterize import rasterize
from pcc_ensemble_ros.ops.ray_density import ray_counts, ray_spacing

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


def _looking_along(ray: Tensor, right: Tensor) -> Tensor:
    ray = ray / ray.norm()
    right = right - ray * (right @ ray)
    right = right / right.norm()
    return torch.stack([right, torch.linalg.cross(ray, right), ray])


def _fit(crop: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Aim at a crop, roll its long side level and zoom until it fits the view."""
    columns = crop.T.contiguous()
    rays = columns * columns.square().sum(0).rsqrt()
    axes = _looking_along(rays.mean(1), constant((1, 0, 0), crop.device))
    across = axes[:2] @ rays
    (xx, xy), (_, yy) = across @ across.T
    roll = torch.atan2(2 * xy, xx - yy) / 2
    axes = _looking_along(axes[2], axes[0] * roll.cos() + axes[1] * roll.sin())
    local = axes @ columns
    tangents = local[:2] / local[2].clamp_min(1e-3)
    low, high = tangents.amin(1), tangents.amax(1)
    axes = _looking_along(axes[2] + (low + high) / 2 @ axes[:2], axes[0])
    distance = (axes[2] @ columns).median()
    half = (high - low) / 2 * distance * _RELATIVE_MARGIN + _MARGIN
    return axes[2] * distance, axes, torch.maximum(half[0], half[1] * VIEW_WIDTH / VIEW_HEIGHT)


def observe(
    points: Tensor, colours: Tensor, labels: Tensor, crops: list[Tensor]
) -> tuple[Observation, Normalisation]:
    """The views of `crops`, where crop i is the (n, 3) `points` whose label is i."""
    normalisation = Normalisation(*map(torch.stack, zip(*map(_fit, crops), strict=True)))
    distance = normalisation.centre.norm(dim=1) / normalisation.scale
    spacings = torch.stack([ray_spacing(ray_counts(crop)) for crop in crops]) * distance / PIXEL
    size = VIEW_HEIGHT, VIEW_WIDTH
    view = rasterize(points, colours, labels, normalisation.projections(), spacings, size)
    return Observation(view, distance, normalisation.scale), normalisation
