"""The frames in which networks work, each found from the measured points alone.

Training uses these too.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.networks.observation import Observation
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.ops.backend import constant
from pcc_ensemble_ros.ops.rasterize import rasterize
from pcc_ensemble_ros.ops.ray_density import ray_counts, ray_spacings

_NEAREST = 1e-3  # metres; keeps a point beside the camera from an infinite tangent
_DEPTH_SPREADS = 1.7  # half the extent of evenly spread depths, in standard deviations


class _Margin(NamedTuple):
    """Room around the measured points, for what is hidden."""

    factor: float
    metres: float

    def around(self, half_size: Tensor) -> Tensor:
        return half_size * self.factor + self.metres


_VIEW_MARGIN = _Margin(1.1, 0.015)
_CUBE_MARGIN = _Margin(1.15, 0.02)


class Normalisation(NamedTuple):
    """B similarity transforms: metres = centre + scale * normalised @ axes."""

    centre: Tensor  # (B, 3)
    axes: Tensor  # (B, 3, 3), an axis a row
    scale: Tensor  # (B,)

    @classmethod
    def identity(cls, count: int, device: torch.device) -> Normalisation:
        axes = torch.eye(3, device=device).expand(count, 3, 3)
        return cls(axes.new_zeros(count, 3), axes, axes.new_ones(count))

    def to_metres(self, points: Tensor) -> Tensor:
        return self.centre[:, None] + points @ (self.axes * self.scale[:, None, None])

    def from_metres(self, points: Tensor) -> Tensor:
        return (points - self.centre[:, None]) @ (self.axes.mT / self.scale[:, None, None])

    def projections(self, profile: Profile) -> Tensor:
        """(B, 3, 3) from the optical frame to view pixels, with depth in normalised units."""
        focal = self.centre.norm(dim=1) / self.scale / profile.pixel
        middle_pixel = (profile.view_width - 1) / 2, (profile.view_height - 1) / 2
        middle = constant(middle_pixel, self.axes.device)[:, None]
        across, forward = self.axes.split([2, 1], dim=1)
        to_pixels = across * focal[:, None, None] + middle * forward
        return torch.cat([to_pixels, forward], dim=1) / self.scale[:, None, None]


def looking_along(rays: Tensor, rights: Tensor) -> Tensor:
    """(B, 3, 3) rows of right, down and forward."""
    downs = torch.linalg.cross(rays, rights)
    return F.normalize(torch.stack([torch.linalg.cross(downs, rays), downs, rays], dim=1), dim=2)


def _facing(clouds: Sequence[Tensor]) -> Tensor:
    """(B, 3, 3) axes of a camera that aims at each (3, n) cloud, with its long side level."""
    rights = constant((1, 0, 0), clouds[0].device)[None]
    axes = looking_along(torch.stack([cloud.mean(1) for cloud in clouds]), rights)
    across = [plane @ cloud for plane, cloud in zip(axes[:, :2], clouds, strict=True)]
    xx, xy, _, yy = torch.stack([each @ each.T for each in across]).flatten(1).T[..., None]
    roll = torch.atan2(2 * xy, xx - yy) / 2
    right, down, forward = axes.unbind(1)
    return looking_along(forward, right * roll.cos() + down * roll.sin())


def _fit_view(crops: list[Tensor], profile: Profile) -> Normalisation:
    """Centre each (3, n) crop's outline in the view, and zoom until it fits."""
    axes = _facing([crop * crop.square().sum(0).rsqrt() for crop in crops])
    turned = [turn @ crop for turn, crop in zip(axes, crops, strict=True)]
    tangents = [each[:2] / each[2].clamp_min(_NEAREST) for each in turned]
    low = torch.stack([each.amin(1) for each in tangents])
    high = torch.stack([each.amax(1) for each in tangents])
    to_middle = (((low + high) / 2)[:, None] @ axes[:, :2])[:, 0]
    right, _, forward = axes.unbind(1)
    axes = looking_along(forward + to_middle, right)

    forward = axes[:, 2]
    depths = [(ray @ crop).median() for ray, crop in zip(forward, crops, strict=True)]
    distance = torch.stack(depths)[:, None]
    half_width, half_height = _VIEW_MARGIN.around((high - low) / 2 * distance).T
    scale = half_width.maximum(half_height * profile.view_width / profile.view_height)
    return Normalisation(forward * distance, axes, scale)


def _fit_cube(points: Tensor) -> Normalisation:
    """Centre each of (B, N, 3) crops within ±1."""
    columns = points.mT.contiguous()
    axes = _facing(columns.unbind())
    middle = columns.mean(2)
    across, depth = (axes @ (columns - middle[..., None])).split([2, 1], dim=1)
    # Mirroring the long tail, usually the stalk, to one side leaves a quarter as much to learn.
    mirror = torch.where((across**3).sum(2, keepdim=True) < 0, -1, 1)
    across = across * mirror
    axes = axes * F.pad(mirror, (0, 0, 0, 1), value=1)
    low = across.amin(2)
    high = across.amax(2)
    # Depth has flying pixels, so its spread stands in for its extent.
    half_depth = _DEPTH_SPREADS * depth[:, 0].std(1, correction=0)
    half_size = ((high - low).amax(1) / 2).maximum(half_depth)
    centre = middle + (((low + high) / 2)[:, None] @ axes[:, :2])[:, 0]
    return Normalisation(centre, axes, _CUBE_MARGIN.around(half_size))


def fit_frames(points: Tensor, kind: str) -> Normalisation:
    """A point network's frames for (B, N, 3) points.

    `camera` is for metres in a camera's frame: z runs along the ray and x along the long side.
    `sphere` centres the points in a unit sphere, and `none` leaves them as they are.
    """
    if kind == "camera":
        return _fit_cube(points)
    frames = Normalisation.identity(len(points), points.device)
    if kind == "sphere":
        middle = points.mean(1)
        radius = (points - middle[:, None]).norm(dim=-1).amax(1)
        return frames._replace(centre=middle, scale=radius.clamp_min(1e-9))
    return frames


def observe(
    points: Tensor,
    colours: Tensor,
    labels: Tensor,
    crops: Sequence[Tensor],
    profile: Profile,
    spacings: Tensor | None = None,
) -> tuple[Observation, Normalisation]:
    """Trussnet's views of `crops`, where crop i is the (n, 3) `points` whose label is i.

    `spacings` are the crops' `ray_spacings`, if the caller has them.
    """
    if spacings is None:
        spacings = ray_spacings(torch.stack([ray_counts(crop) for crop in crops]))
    normalisation = _fit_view([crop.T.contiguous() for crop in crops], profile)
    return draw_views(points, colours, labels, normalisation, spacings, profile), normalisation


def draw_views(
    points: Tensor,
    colours: Tensor,
    labels: Tensor,
    normalisation: Normalisation,
    spacings: Tensor,
    profile: Profile,
) -> Observation:
    """The scene in each of B frames. View i's mask is of the points whose label is i."""
    distance = normalisation.centre.norm(dim=1) / normalisation.scale
    pixel_gaps = spacings * distance / profile.pixel
    projections = normalisation.projections(profile)
    view = rasterize(points, colours, labels, projections, pixel_gaps, profile.view_size)
    return Observation(view, distance, normalisation.scale)
