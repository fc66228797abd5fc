"""Stretch matrices of ellipsoids, and points spread evenly over ellipsoids and tubes."""

from __future__ import annotations

import math

import torch
from torch import Tensor

_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


def stretch(shapes: Tensor) -> Tensor:
    """(..., 3, 3) matrices that keep volume, from (..., 5) logarithms: xx, yy, xy, xz, yz."""
    xx, yy, xy, xz, yz = shapes.unbind(-1)
    zz = -xx - yy
    log = torch.stack([xx, xy, xz, xy, yy, yz, xz, yz, zz], dim=-1).unflatten(-1, (3, 3))
    # Three terms of the exponential: a plum tomato's logarithm stays under 0.3.
    square = log @ log
    return torch.eye(3, device=shapes.device) + log + square / 2 + square @ log / 6


def spread_points(
    centres: Tensor, axes: Tensor, areas: Tensor, spheres: int, phases: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """Points on golden spirals over K solids, shared out by area.

    Args:
        centres: (B, K, 3).
        axes: (B, K, 3, 3), whose columns stretch a unit sphere or a unit tube along z.
        areas: (B, K).
        spheres: the first so many solids are spheres, and the rest tubes.
        phases: (B,) from 0 to 1. Rows of different phases interleave.
        count: points a row.

    Returns:
        (B, count, 3) points, and (B, count) each one's solid, which is -1 in a row with no area.
    """
    running_area = areas.cumsum(1)
    total_area = running_area[:, -1:]
    steps = torch.arange(count, device=areas.device)
    marks = (steps + phases[:, None]) * (total_area / count)
    solids = torch.searchsorted(running_area, marks).clamp_max(areas.shape[1] - 1)

    # One gather, with the points last, is several times as fast as one for each property.
    properties = [*axes.unbind(-1), centres, running_area[..., None], areas[..., None]]
    table = torch.cat(properties, dim=-1).mT.contiguous()
    gathered = table.gather(2, solids[:, None].expand(-1, table.shape[1], -1))
    widths = [each.shape[-1] for each in properties]
    x_axis, y_axis, z_axis, centre, area_end, area = gathered.split(widths, dim=1)

    # Equal steps in height cover equal areas, on a sphere as on a tube.
    height = (2 * (area_end - marks[:, None]) / area.clamp_min(1e-12) - 1).clamp(-1, 1)
    ring = torch.where(solids[:, None] < spheres, (1 - height * height).sqrt(), 1)
    angle = steps * _GOLDEN_ANGLE + 2 * math.pi * phases[:, None, None]
    points = torch.addcmul(centre, x_axis, ring * angle.cos())
    points.addcmul_(y_axis, ring * angle.sin())
    points.addcmul_(z_axis, height)
    return points.mT, torch.where(total_area > 0, solids, -1)
