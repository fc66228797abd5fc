"""Holds completed points against what the camera measured along their rays."""

from __future__ import annotations

from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.networks.interface import PIXEL, VIEW_HEIGHT, VIEW_WIDTH, Observation

_DEPTH_NOISE = 0.005  # metres


class Sight(NamedTuple):
    """For (B, ...) points."""

    in_free_space: Tensor  # the camera saw past it
    observed: Tensor  # it lies on the truss's measured surface
    pixels: Tensor  # flat index into its view


def look_at(points: Tensor, observation: Observation) -> Sight:
    view, shape = observation.view, points.shape[:-1]
    x, y, z = (axis.flatten(1) for axis in points.unbind(-1))
    distance = observation.distance[:, None]
    depth = z + distance
    zoom = distance / PIXEL / depth
    u, v = x * zoom + VIEW_WIDTH / 2, y * zoom + VIEW_HEIGHT / 2
    inside = (u >= 0) & (u < VIEW_WIDTH) & (v >= 0) & (v < VIEW_HEIGHT)
    pixels = ((v.floor() * VIEW_WIDTH + u.floor()) * inside).long()

    # Where colour shows the truss, depth from behind it is a fault of the sensor and proves
    # nothing. Nor does a hole, whose depth is 0, or a ray that grazes an edge.
    on_truss = view.mask > 0.5
    padded = F.pad(view.depth * ~on_truss, (1, 1, 1, 1))
    nearest = padded[:, 1:-1].minimum(padded[:, 2:]).minimum(padded[:, :-2])
    nearest = nearest[..., 1:-1].minimum(nearest[..., 2:]).minimum(nearest[..., :-2])
    tolerance = _DEPTH_NOISE / observation.scale[:, None]
    free = depth + tolerance < nearest.flatten(1).gather(1, pixels)
    observed = (depth - (view.depth * on_truss).flatten(1).gather(1, pixels)).abs() < tolerance
    return Sight((free & inside).view(shape), (observed & inside).view(shape), pixels.view(shape))
