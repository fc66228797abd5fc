"""The crop methods, each of which gives every point its crop's number or UNLABELLED."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from pcc_ensemble_ros.cropping.segmenting import Labels, Segmenting
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.ops.label_points import UNLABELLED
from pcc_ensemble_ros.settings import Corner

_MOST_LABELS = 100


class Scene(NamedTuple):
    """A frame's N points, on the device."""

    given: Tensor  # (N, 3) in the input's frame
    optical: Tensor  # (N, 3) in the camera's optical frame
    colours: Tensor  # (N, 3) uint8


Method = Callable[[Scene, Tensor | None], Labels]  # given a user's (N,) mask or None


def inside(points: Tensor, low: Corner, high: Corner) -> Tensor:
    return ((points >= points.new_tensor(low)) & (points <= points.new_tensor(high))).all(1)


def by_segmenter(segmenting: Segmenting) -> Method:
    return lambda scene, mask: segmenting(scene.optical, scene.colours, mask)


def by_box(low: Corner, high: Corner) -> Method:
    return lambda scene, _: Labels(inside(scene.given, low, high).short() - 1)


def as_one(scene: Scene, mask: Tensor | None) -> Labels:
    return Labels(torch.zeros_like(scene.given[:, 0], dtype=torch.int16))


def label(scene: Scene, method: Method, user_labels: Tensor | None = None) -> Labels:
    """Several values in a user's labels are one crop each. With one, `method` splits its points."""
    if user_labels is None:
        return method(scene, None)
    mask = user_labels != 0
    names, numbers = user_labels[mask].unique(return_inverse=True)
    if len(names) > _MOST_LABELS:
        raise InputError(
            f"the mask has {len(names)} values, and {_MOST_LABELS} trusses are the limit"
        )
    if len(names) <= 1:
        split = method(scene, mask)
        return split._replace(points=split.points.masked_fill_(~mask, UNLABELLED))
    labels = torch.full_like(user_labels, UNLABELLED, dtype=torch.int16)
    return Labels(labels.masked_scatter_(mask, numbers.short()))
