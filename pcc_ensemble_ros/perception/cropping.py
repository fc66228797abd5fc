"""Splits a cloud into crops, and sets aside those too poor to complete."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.networks.registry import CROPPERS
from pcc_ensemble_ros.ops.label_points import UNLABELLED
from pcc_ensemble_ros.ops.ray_density import ray_counts, ray_spacing
from pcc_ensemble_ros.perception.learned_cropper import LearnedCropper
from pcc_ensemble_ros.resources import find_weights
from pcc_ensemble_ros.settings import CropSettings

_FEWEST_POINTS = 25
_WIDEST_GAP = 0.008  # metres between points: three of them across a cherry tomato
_LARGEST_SIZE = 0.9  # metres; beyond it a cherry tomato is under a cell of the view


class Crops(NamedTuple):
    labels: Tensor  # (N,) int16 index into `usable`, or UNLABELLED
    usable: list[Tensor]  # the indices of each crop's points, from left to right
    poor: list[tuple[Tensor, str]]  # with the reason


class Cropper:
    def __init__(self, settings: CropSettings, device: torch.device, dtype: torch.dtype) -> None:
        self._settings = settings
        self._learned = None
        if settings.method == "learned":
            path = find_weights(settings.weights)
            checkpoint = Checkpoint.load(path)
            if checkpoint.description.network not in CROPPERS:
                raise InputError(f"{path} is a {checkpoint.description.network}, not a segmenter")
            self._learned = LearnedCropper(checkpoint.build().to(device, dtype), settings.max_range)

    def __call__(self, points: Tensor, optical: Tensor, colours: Tensor) -> Crops:
        """`points` are in the input's frame and `optical` the same in the optical frame."""
        if self._learned:
            labels = self._learned(optical, colours)
        elif self._settings.method == "box":
            low, high = map(points.new_tensor, (self._settings.box_min, self._settings.box_max))
            labels = ((points >= low) & (points <= high)).all(1).short() - 1
        else:
            labels = torch.zeros(len(points), dtype=torch.int16, device=points.device)

        labelled = (labels != UNLABELLED).nonzero()[:, 0]
        found = labels[labelled]
        crops = labelled[found.argsort(stable=True)].split(torch.bincount(found).tolist() or [0])
        judged = [(crop, _flaw(optical[crop])) for crop in crops if len(crop)]
        usable = [crop for crop, flaw in judged if not flaw]
        usable.sort(key=lambda crop: float(optical[crop, 0].mean()))
        labels[labelled] = UNLABELLED
        for index, crop in enumerate(usable):
            labels[crop] = index
        return Crops(labels, usable, [(crop, flaw) for crop, flaw in judged if flaw])


def _flaw(crop: Tensor) -> str:
    counts = ray_counts(crop)
    if (count := int(counts.sum())) < _FEWEST_POINTS:
        return f"too few points: {count} in view, and {_FEWEST_POINTS} are needed"
    if (size := float((crop.amax(0) - crop.amin(0))[:2].max())) > _LARGEST_SIZE:
        return f"too large for one truss: {size:.2f} m across, and {_LARGEST_SIZE} m is the limit"
    if (gap := float(ray_spacing(counts) * crop[:, 2].mean())) > _WIDEST_GAP:
        return f"too sparse: points lie {gap:.3f} m apart, and {_WIDEST_GAP} m is the limit"
    return ""
