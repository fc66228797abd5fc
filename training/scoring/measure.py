"""The numbers that ship beside the weights: a member's Chamfer distance, an ensemble's bound."""

from __future__ import annotations

import numpy as np
import torch

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.evaluation.scores import nearest, score
from pcc_ensemble_ros.evaluation.sweeps import CALIBRATION_SEED, Condition, simulate
from pcc_ensemble_ros.fruit.voters import Voters
from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.pipeline import Pipeline

from ..images.shards import DataPlan, training_frame
from ..images.views import observe_mask

_TRUE_POINTS = 16384
_LEAST_PIXELS = 200


def training_chamfer(checkpoint: Checkpoint, frames: int) -> float:
    """Both unsquared one-way means, averaged, in metres, on exact crops of the first frames of
    the default training set. Every member gets the same frames, so that they can be weighed.
    """
    member, distances = Voters([checkpoint], torch.device("cpu"), torch.float32), []
    for index in range(frames):
        rng, frame = training_frame(DataPlan.seed, index)
        labels = frame.truss_labels()
        for label, truss in enumerate(frame.scene.trusses):
            if (labels == label).sum() >= _LEAST_PIXELS:
                observation, normalisation = observe_mask(rng, frame, labels == label, alone=False)
                points = normalisation.to_metres(member(observation).points)[0].numpy()
                truth = truss.surface(rng, _TRUE_POINTS)
                distances.append(
                    (nearest(points, truth).mean() + nearest(truth, points).mean()) / 2
                )
    return float(np.mean(distances))


def uncertainty_scale(pipeline: Pipeline, frames: int) -> float:
    """The factor at which nine in ten fruit centres of the field preset lie within their bound."""
    scenes = simulate(Condition(layout=None), frames, CALIBRATION_SEED, surfaces=False)
    ratios = score((frame, pipeline(frame.cloud)) for frame in scenes).samples["miss_over_bound"]
    if not ratios.count:
        raise InputError("the ensemble found no fruit to calibrate on")
    return pipeline.ensemble.uncertainty_scale * ratios.quantile(0.9)
