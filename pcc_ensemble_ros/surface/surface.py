"""Completed points, each tied to a fruit or a piece of stem and held against the camera's view."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from pcc_ensemble_ros.fruit.parts import of_parts
from pcc_ensemble_ros.fruit.reader import Findings
from pcc_ensemble_ros.fruit.sight import Sight
from pcc_ensemble_ros.fruit.solids import Drawing
from pcc_ensemble_ros.networks.observation import Observation
from pcc_ensemble_ros.ops.farthest import take


class Surface(NamedTuple):
    """(B, T, ...) points for each of B crops, in its normalised frame."""

    points: Tensor
    kept: Tensor
    parts: Tensor  # the part that each lies on, or NO_PART
    errors: Tensor  # expected of that part or, with none, of the point's member
    observed: Tensor  # the camera measured the surface there
    colours: Tensor  # from 0 to 1; of use only where observed


def truss_surface(
    drawing: Drawing, kept: Tensor, sight: Sight, findings: Findings, observation: Observation
) -> Surface:
    errors = torch.cat([findings.fruits.error, findings.stem.error], dim=1)
    return Surface(
        points=drawing.points,
        kept=kept,
        parts=drawing.parts,
        errors=of_parts(errors, drawing.parts),
        observed=sight.observed,
        colours=take(observation.view.colour.flatten(1, 2), sight.pixels),
    )
