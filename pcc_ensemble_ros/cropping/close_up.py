"""Close-ups: views of a fixed size around a place, at about the camera's own resolution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from pcc_ensemble_ros.cropping.normalise import Normalisation, draw_views, looking_along
from pcc_ensemble_ros.networks.observation import Observation
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.ops.backend import constant
from pcc_ensemble_ros.ops.label_points import UNLABELLED

_MARK_DEPTH = 0.025  # metres beyond its radius, within which a depth may be a fruit's


class Subject(NamedTuple):
    """Where to look, and at which truss. In metres in the optical frame."""

    place: Tensor  # (3,)
    centres: Tensor  # (F, 3) of the truss's fruits
    radii: Tensor  # (F,)


def draw_close_ups(
    points: Tensor,
    colours: Tensor,
    subjects: Sequence[Subject],
    spacings: Tensor,
    profile: Profile,
    mirrored: bool = False,
) -> tuple[Observation, Normalisation]:
    """A view of each subject's place, turned so that its fruits lie below, and with them marked.

    `points` and `colours` are the whole scene's, and `spacings` the (B,) gaps between its rays.
    """
    places = torch.stack([subject.place for subject in subjects])
    to_fruit = torch.stack([subject.centres.mean(0) for subject in subjects]) - places
    axes = looking_along(places, torch.linalg.cross(to_fruit + 1e-6, places))
    if mirrored:
        axes = axes * constant((-1, 1, 1), axes.device)[:, None]
    scales = torch.full_like(spacings, profile.close_up_span / 2)
    normalisation = Normalisation(places, axes, scales)
    labels = torch.full_like(points[:, 0], UNLABELLED, dtype=torch.int16)
    observation = draw_views(points, colours, labels, normalisation, spacings, profile.close_up)

    projections = normalisation.projections(profile.close_up)
    rows = zip(subjects, projections, observation.distance, observation.view.depth, strict=True)
    marks = torch.stack([_marks(*row, profile) for row in rows])
    return observation._replace(view=observation.view._replace(mask=marks)), normalisation


def _marks(
    subject: Subject, projection: Tensor, distance: Tensor, depth: Tensor, profile: Profile
) -> Tensor:
    """(H, W) 1 within the outline of a fruit, where the measured `depth` is about its own."""
    scale = profile.close_up_span / 2
    scaled_column, scaled_row, fruit_depth = (projection @ subject.centres.T)[..., None, None]
    radii = subject.radii[:, None, None] / scale
    outline = radii * distance / fruit_depth / profile.close_up.pixel
    pixels = torch.arange(profile.close_up_size, device=depth.device)
    across = pixels - scaled_column / fruit_depth
    down = pixels[:, None] - scaled_row / fruit_depth
    inside = across.square() + down.square() < outline.square()
    at_its_depth = (depth - fruit_depth).abs() < radii + _MARK_DEPTH / scale
    return (inside & at_its_depth).any(0).float()
