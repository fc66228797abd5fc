"""Batches and losses for stalknet."""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcc_ensemble_ros.networks.stalknet import MAIN_STEM, PEDUNCLE
from pcc_ensemble_ros.networks.trussnet import StemTraits, Votes
from pcc_ensemble_ros.ops.backend import constant

from ..images.close_ups import close_up_dtype
from ..images.records import Batch, as_batch, restore_observation
from .trussnet import Targets, cell_shares, misses
from .unet import UNetTask

LOSS_WEIGHTS = {"presence": 20.0, "position": 0.5, "radius": 0.5, "direction": 0.3}
_PRESENCE_BY_LAYER = 0.7, 0.4, 3.0  # rachis, main stem, peduncle
_POSITION_BY_LAYER = 0.3, 0.15, 1.0
_ON_MAIN_STEM = 2.0  # how much more it costs to take a main stem for the peduncle
_LEAST_SHARE = 0.1  # of a cell, for its vote to have a target
_USUAL_WEIGHT = 25  # of a close-up's votes, by which losses stay near 1
_IMAGES = "colour", "coverage", "depth", "mask", "targets", "shares"


def _mirrored(rng: np.random.Generator, record: np.void) -> dict[str, np.ndarray]:
    """Only left and right, as the fruit always lies below."""
    x = rng.choice([-1, 1])
    position = direction = [x, 1, 1]
    sample = {name: record[name][:, ::x] for name in _IMAGES}
    return sample | {
        "targets": sample["targets"] * np.array([*position, 1, *direction], np.float32),
        "distance": record["distance"],
        "scale": record["scale"],
    }


class StalkNetTask(UNetTask):
    normalisation = "view"
    record_kind = "closeups"
    record_dtype = staticmethod(close_up_dtype)

    def batch(self, step: int) -> Batch:
        rng = self.randomness(step)
        records = self._records.draw(rng, self.recipe.batch)
        batch = as_batch(rng, [_mirrored(rng, record) for record in records])
        return batch | {"voters": (cell_shares(batch) > _LEAST_SHARE).nonzero()}

    def losses(self, network: nn.Module, step: int) -> dict[str, Tensor]:
        batch = self.batches(step)
        votes = network(*restore_observation(batch).tensors())

        shares = cell_shares(batch)
        costs = torch.ones_like(shares)
        costs[:, PEDUNCLE] += _ON_MAIN_STEM * shares[:, MAIN_STEM] * (1 - shares[:, PEDUNCLE])
        presence = F.binary_cross_entropy_with_logits(votes.logits, shares, costs, reduction="none")

        image, layer, cell = batch["voters"].unbind(1)
        votes = Votes(*(column[image, layer, cell] for column in votes))
        targets = Targets.of(batch["targets"].flatten(1, 2)[image, cell, layer])
        weight = shares[image, layer, cell] * constant(_POSITION_BY_LAYER, self.device)[layer]
        weight /= _USUAL_WEIGHT * len(shares)
        turned = (StemTraits.of(votes.traits).direction - targets.traits).abs().sum(1)
        losses = {
            "presence": presence.mean((0, 2)) @ constant(_PRESENCE_BY_LAYER, self.device),
            "position": weight @ misses(votes, targets)[1],
            "radius": weight @ (votes.log_radii - targets.log_radii).abs(),
            "direction": weight @ (turned * (layer != MAIN_STEM)),  # a stem's runs either way
        }
        return {name: LOSS_WEIGHTS[name] * loss for name, loss in losses.items()}
