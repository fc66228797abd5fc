"""Crops as a trained segmenter makes them, so that trussnet learns to mend its mistakes."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage

from pcc_ensemble_ros.cropping.segmenting import Segmenting
from pcc_ensemble_ros.networks.runner import TorchRuntime
from pcc_ensemble_ros.ops.label_points import UNLABELLED
from pcc_ensemble_ros.settings import CropSettings, EnsembleSettings
from pcc_ensemble_ros.simulation.frames import Frame
from pcc_ensemble_ros.steps import make_segmenting

_LEAST_PIXELS = 15
_GULLIBLE = 3.0  # log-odds, at most
_MOST_TRUSSES = 3
_MOST_LOOKALIKES = 2
_FRINGE = 0.03  # radians around a truss in which a false crop is only its halo


def _masks(cropper: Segmenting, frame: Frame) -> list[np.ndarray]:
    cloud, labels = frame.cloud(), np.full(frame.depth.shape, UNLABELLED)
    labels[frame.depth > 0] = cropper(*map(torch.from_numpy, (cloud.points, cloud.colours))).points
    sizes = np.bincount(labels[labels != UNLABELLED])
    return [labels == index for index in np.flatnonzero(sizes >= _LEAST_PIXELS)]


class CropperMasks:
    def __init__(self, weights: str) -> None:
        runtime = TorchRuntime.of(EnsembleSettings(device="cpu"))
        self._usual = make_segmenting(CropSettings(weights=weights), runtime)

    def usual(self, frame: Frame) -> list[np.ndarray]:
        """The cropper's (H, W) masks."""
        return _masks(self._usual, frame)

    def __call__(self, rng: np.random.Generator, frame: Frame) -> list[np.ndarray]:
        """Some masks of trusses, and some of the things that it nearly took for trusses."""
        masks = _masks(replace(self._usual, leniency=rng.uniform(0, _GULLIBLE)), frame)
        fringe = ndimage.maximum_filter(frame.parts >= 0, int(_FRINGE * frame.camera.fx))
        shuffled = [masks[index] for index in rng.permutation(len(masks))]
        trusses = [mask for mask in shuffled if (frame.parts[mask] >= 0).any()]
        lookalikes = [mask for mask in shuffled if not fringe[mask].any()]
        return trusses[:_MOST_TRUSSES] + lookalikes[:_MOST_LOOKALIKES]
