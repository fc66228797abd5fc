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
_GULLIBLE = 3.5  # log-odds
_MOST_LOOKALIKES = 4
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
        self._gullible = replace(self._usual, leniency=_GULLIBLE)

    def usual(self, frame: Frame) -> list[np.ndarray]:
        """The cropper's (H, W) masks."""
        return _masks(self._usual, frame)

    def __call__(self, rng: np.random.Generator, frame: Frame) -> list[np.ndarray]:
        """The usual masks, and some of the things that it nearly took for trusses."""
        fringe = ndimage.maximum_filter(frame.parts >= 0, int(_FRINGE * frame.camera.fx))
        lookalikes = [mask for mask in _masks(self._gullible, frame) if not fringe[mask].any()]
        chosen = rng.permutation(len(lookalikes))[:_MOST_LOOKALIKES]
        return self.usual(frame) + [lookalikes[index] for index in chosen]
