"""Stretch matrices of ellipsoids, and points spread evenly over ellipsoids and tubes."""

from __future__ import annotations

import math

import torch
from torch import Tensor

_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


def stretch(shapes: Tensor) -> Tensor:
    """(..., 3, 3) matrices that keep volume, from (..., 5) logarithms: xx, yy, xy, xz, yz."""
    xx, yy, xy, xz, yz = shapes.unbind(-1)
    log = torch.stack([xx, xy, xz, xy, yy, yz, xz, yz, -xx - yy], dim=-1).unflatten(-1, (3, 3))
    # Three terms of the exponential: a plum tomato's logarithm stays under 0.3.
    square = log @ log
    return torch.eye(3, device=shapes.device) + log + square / 2 + square @ log / 6


def spread_points(
    centres: Tensor, axes: Tensor, areas: Tensor, spheres: int, phases: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """(B, count, 3) points on golden spirals over K solids, and each point's solid.

    `axes` (B, K, 3, 3) stretch unit spheres for the first `spheres` solids and unit tubes for the
    rest. Points are shared out by `areas`; with no area at all, their solid is -1. Rows with
    different `phases` (B,), from 0 to 1, interleave.
    """
    running = areas.cumsum(1)
    steps = torch.arange(count, device=areas.device)
    marks = (steps + phases[:, None]) * (running[:, -1:] / count)
    solids = torch.searchsorted(running, marks).clamp_max(areas.shape[1] - 1)
    table = torch.cat([axes.flatten(2), centres, running[..., None], areas[..., None]], dim=-1)
    rows = table.mT.contiguous().gather(2, solids[:, None].expand(-1, table.shape[-1], -1))
    height = (2 * (rows[:, 12] - marks) / rows[:, 13].clamp_min(1e-12) - 1).clamp(-1, 1)
    ring = torch.where(solids < spheres, (1 - height * height).sqrt(), 1)
    angle = steps * _GOLDEN_ANGLE + 2 * math.pi * phases[:, None]
    points = torch.addcmul(rows[:, 9:12], rows[:, 0:9:3], (ring * angle.cos())[:, None])
    points.addcmul_(rows[:, 1:9:3], (ring * angle.sin())[:, None])
    points.addcmul_(rows[:, 2:9:3], height[:, None])
    return points.mT, torch.where(running[:, -1:] > 0, solids, -1)
