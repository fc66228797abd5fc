"""The numbers that ship beside the weights: a member's Chamfer distance, an ensemble's bound."""

from __future__ import annotations

import numpy as np
import torch

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.evaluation.scores import nearest, score
from pcc_ensemble_ros.evaluation.sweeps import CALIBRATION_SEED, Condition, simulate
from pcc_ensemble_ros.fruit.agreement import agree
from pcc_ensemble_ros.fruit.reader import propose
from pcc_ensemble_ros.fruit.solids import draw_proposals
from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.networks.members import profile_of
from pcc_ensemble_ros.networks.runner import TorchRuntime
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.settings import Settings
from pcc_ensemble_ros.surface.sources import TRUSSNET_POINTS

from ..images.shards import DataPlan, training_frame
from ..images.views import observe_mask

_TRUE_POINTS = 16384
_LEAST_PIXELS = 200


def training_chamfer(checkpoint: Checkpoint, frames: int) -> float:
    """Both unsquared one-way means, averaged, in metres, on exact crops of the first frames of
    the default training set. Every member gets the same frames, so that they can be weighed.
    """
    trussnet = TorchRuntime(torch.device("cpu"), torch.float32).load([checkpoint])
    profile = profile_of([checkpoint])
    distances = []
    for index in range(frames):
        rng, frame = training_frame(DataPlan.seed, index)
        labels = frame.truss_labels()
        for label, truss in enumerate(frame.scene.trusses):
            mask = labels == label
            if mask.sum() < _LEAST_PIXELS:
                continue
            observation, normalisation = observe_mask(rng, frame, mask, profile, alone=False)
            agreement = agree(*propose(trussnet, observation, profile.cell), profile.cell)
            (drawing,) = draw_proposals(agreement.proposals, profile.cell, TRUSSNET_POINTS)
            points = normalisation.to_metres(drawing.points)[0].numpy()
            truth = truss.surface(rng, _TRUE_POINTS)
            distances.append((nearest(points, truth).mean() + nearest(truth, points).mean()) / 2)
    return float(np.mean(distances))


def uncertainty_scale(settings: Settings, frames: int) -> float:
    """The factor at which nine in ten fruit centres of the field preset lie within their bound."""
    pipeline = Pipeline(settings)
    pipeline.describer.uncertainty_scale = 1
    scenes = simulate(Condition(layout=None), frames, CALIBRATION_SEED, surfaces=False)
    ratios = score((frame, pipeline(frame.cloud)) for frame in scenes).samples["miss_over_bound"]
    if not ratios.count:
        raise InputError("the ensemble found no fruit to calibrate on")
    return ratios.quantile(0.9)
