"""Holds completed points against what the camera measured along their rays."""

from __future__ import annotations

from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.networks.observation import Observation

_DEPTH_NOISE = 0.005  # metres


class Sight(NamedTuple):
    """For (B, N) points."""

    in_free_space: Tensor  # the camera saw past it
    observed: Tensor  # it lies on the truss's measured surface
    pixels: Tensor  # flat index into its view


def look_at(points: Tensor, observation: Observation) -> Sight:
    """For (B, N, 3) normalised points."""
    view = observation.view
    height, width = view.depth.shape[1:]
    x, y, z = points.unbind(-1)
    distance = observation.distance[:, None]
    depth = z + distance
    zoom = distance / (2 / width) / depth
    u = x * zoom + width / 2
    v = y * zoom + height / 2
    inside = (u >= 0) & (u < width) & (v >= 0) & (v < height)
    pixels = ((v.floor() * width + u.floor()) * inside).long()

    # Where colour shows the truss, depth from behind it is a fault of the sensor and proves
    # nothing. Nor does a hole, whose depth is 0, or a ray that grazes an edge.
    on_truss = view.mask > 0.5
    background = _least_around(view.depth * ~on_truss).flatten(1).gather(1, pixels)
    truss_depth = (view.depth * on_truss).flatten(1).gather(1, pixels)
    tolerance = _DEPTH_NOISE / observation.scale[:, None]
    return Sight(
        in_free_space=inside & (depth + tolerance < background),
        observed=inside & ((depth - truss_depth).abs() < tolerance),
        pixels=pixels,
    )


def _least_around(images: Tensor) -> Tensor:
    """The least of each pixel and its eight neighbours, in (B, H, W) images with a border of 0."""
    padded = F.pad(images, (1, 1, 1, 1))
    rows = padded[:, 1:-1].minimum(padded[:, 2:]).minimum(padded[:, :-2])
    return rows[..., 1:-1].minimum(rows[..., 2:]).minimum(rows[..., :-2])
