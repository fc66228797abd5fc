"""Batches and losses for trussnet."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.networks.trussnet import (
    FRUIT_LAYERS,
    HIDDEN_FRUIT,
    SHAPE_GAIN,
    STEM,
    FruitTraits,
    StemTraits,
    Votes,
)
from pcc_ensemble_ros.ops.backend import constant

from ..images.records import Batch, as_batch, restore_observation
from ..images.views import MOST_FRUITS, TARGET_WIDTHS, view_dtype
from ..scoring.measure import training_chamfer
from .unet import UNetTask

LOSS_WEIGHTS = {
    "presence": 10.0,
    "centre": 1.0,
    "likelihood": 0.5,
    "radius": 8.0,
    "traits": 1.0,
    "belonging": 1.0,
    "stem": 0.7,
    "stem_traits": 0.6,
}
_PRESENCE_BY_LAYER = 1.0, 1.2, 1.0
_SHAPE_WEIGHT = 10.0  # against ripeness and the visible share
_DIRECTION_WEIGHT = 0.3  # against a stem's flags and radius
_NEIGHBOUR_BELONGING = 3.0  # taking a neighbour's fruit is worse than giving up one's own
_WORST_CENTRE = 3  # radii of error, beyond which a vote is no worse

# How much each vote counts.
_LEAST_SHARE = 0.1  # of a cell, for its vote to have a target
_FEWEST_VOTES = 4  # added to a fruit's, so that a sliver does not count as a whole fruit
_NEIGHBOUR_WEIGHT = 0.3  # for the fruit of another truss
_HIDDEN_WEIGHT = 0.9  # for a hidden vote, falling by the next with the fruit's visible share
_HIDDEN_DISCOUNT = 0.7
_PEDUNCLE_WEIGHT = 3.0
_PHOTOGRAPH_WEIGHT = 0.4  # for its fruit, whose place is a guess
# The usual sums of those weights in a view, by which losses stay near 1.
_USUAL_FRUIT_WEIGHT = 25
_USUAL_STEM_WEIGHT = 150

_MEASURED_FRAMES = 80
_IMAGES = "colour", "coverage", "depth", "mask", "stem", "voted_fruit", "shares"


class Targets(NamedTuple):
    """(n, ...)"""

    positions: Tensor
    log_radii: Tensor
    traits: Tensor

    @classmethod
    def of(cls, rows: Tensor) -> Targets:
        positions, log_radii, traits = rows.tensor_split([3, 4], dim=1)
        return cls(positions, log_radii[:, 0], traits)


def _signs(x: int, y: int, leading_traits: list[int]) -> np.ndarray:
    """What a mirror does to a row of targets: only its place and its first traits can change."""
    unchanged_z_and_radius = [1, 1]
    signs = np.ones(sum(TARGET_WIDTHS), np.float32)
    leading = [x, y, *unchanged_z_and_radius, *leading_traits]
    signs[: len(leading)] = leading
    return signs


def _mirrored(rng: np.random.Generator, record: np.void) -> dict[str, np.ndarray]:
    y, x = rng.choice([-1, 1], 2)
    direction = [x, y, 1]
    shape = [x * x, y * y, x * y, x, y]
    sample = {name: record[name][::y, ::x] for name in _IMAGES}
    return sample | {
        "stem": sample["stem"] * _signs(x, y, direction),
        "fruits": record["fruits"] * _signs(x, y, shape),
        "distance": record["distance"],
        "scale": record["scale"],
        "fruit_only": record["fruit_only"],
    }


def _cross_entropy(logits: Tensor, truth: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, truth, reduction="none")


def cell_shares(batch: Batch) -> Tensor:
    """(B, layers, cells) how surely each should vote."""
    return batch["shares"].flatten(1, 2).mT / 255


class TrussNetTask(UNetTask):
    normalisation = "view"
    record_kind = "views"
    record_dtype = staticmethod(view_dtype)

    def batch(self, step: int) -> Batch:
        rng = self.randomness(step)
        records = self._records.draw(rng, self.recipe.batch)
        batch = as_batch(rng, [_mirrored(rng, record) for record in records])
        voting = cell_shares(batch) > _LEAST_SHARE
        return batch | {
            "fruit_voters": voting[:, FRUIT_LAYERS].nonzero(),
            "stem_voters": voting[:, STEM].nonzero(),
        }

    def losses(self, network: nn.Module, step: int) -> dict[str, Tensor]:
        batch = self.batches(step)
        votes = network(*restore_observation(batch).tensors())

        shares = cell_shares(batch)
        known = torch.ones_like(shares[..., :1])
        known[:, STEM, 0] = ~batch["fruit_only"]
        presence = (_cross_entropy(votes.logits, shares) * known).mean((0, 2))
        losses = {
            "presence": presence @ constant(_PRESENCE_BY_LAYER, self.device),
            **_fruit_losses(votes, batch, shares),
            **_stem_losses(votes, batch, shares),
        }
        return {name: LOSS_WEIGHTS[name] * loss for name, loss in losses.items()}

    def training_chamfer(self, checkpoint: Checkpoint) -> float:
        return training_chamfer(checkpoint, min(checkpoint.description.steps, _MEASURED_FRAMES))


def misses(votes: Votes, targets: Targets) -> tuple[Tensor, Tensor]:
    """(n, 2) errors across and along the ray, and their (n,) Laplace negative log-likelihood."""
    across, along = (votes.positions - targets.positions).split([2, 1], dim=1)
    errors = torch.cat([(across.square().sum(1, keepdim=True) + 1e-8).sqrt(), along.abs()], dim=1)
    return errors, (errors / votes.log_errors.exp() + votes.log_errors).sum(1)


def _fruit_losses(votes: Votes, batch: Batch, shares: Tensor) -> dict[str, Tensor]:
    """`shares` is (B, layers, cells)."""
    image, layer, cell = batch["fruit_voters"].unbind(1)
    votes = Votes(*(column[image, layer, cell] for column in votes))
    share = shares[image, layer, cell]
    fruit = batch["voted_fruit"].flatten(1, 2)[image, cell, layer].long()
    targets = Targets.of(batch["fruits"][image, fruit])
    true = FruitTraits.of(targets.traits)
    stated = FruitTraits.of(votes.traits)

    # A large fruit casts many votes and a half-hidden one few; this evens them out in part.
    ballot = (image * FRUIT_LAYERS.stop + layer) * MOST_FRUITS + fruit
    cast = share.new_zeros(len(shares) * FRUIT_LAYERS.stop * MOST_FRUITS).index_add_(
        0, ballot, share
    )
    weight = share / (cast[ballot] + _FEWEST_VOTES).sqrt()
    weight *= torch.where(true.belonging > 0, 1, _NEIGHBOUR_WEIGHT)
    weight *= torch.where(
        layer == HIDDEN_FRUIT, _HIDDEN_WEIGHT - _HIDDEN_DISCOUNT * true.visible, 1
    )
    simulated = ~batch["fruit_only"][image]
    weight *= torch.where(simulated, 1, _PHOTOGRAPH_WEIGHT)
    weight /= _USUAL_FRUIT_WEIGHT * len(shares)

    errors, likelihood = misses(votes, targets)
    misshapen = _SHAPE_WEIGHT * (SHAPE_GAIN * stated.shape - true.shape).abs().sum(1)
    traits = (misshapen + (stated.ripeness - true.ripeness).abs()) * simulated
    traits += (stated.visible - true.visible).abs()
    belonging = _cross_entropy(stated.belonging, true.belonging)
    return {
        "centre": weight @ (errors.sum(1) / targets.log_radii.exp()).clamp_max(_WORST_CENTRE),
        "likelihood": weight @ likelihood,
        "radius": weight @ (votes.log_radii - targets.log_radii).abs(),
        "traits": weight @ traits,
        "belonging": weight
        @ (belonging * torch.where(true.belonging > 0, 1, _NEIGHBOUR_BELONGING)),
    }


def _stem_losses(votes: Votes, batch: Batch, shares: Tensor) -> dict[str, Tensor]:
    image, cell = batch["stem_voters"].unbind(1)
    votes = Votes(*(column[image, STEM, cell] for column in votes))
    targets = Targets.of(batch["stem"].flatten(1, 2)[image, cell])
    true = StemTraits.of(targets.traits)
    stated = StemTraits.of(votes.traits)

    weight = shares[image, STEM, cell] * torch.where(true.peduncle > 0, _PEDUNCLE_WEIGHT, 1)
    weight /= _USUAL_STEM_WEIGHT * len(shares)
    _, likelihood = misses(votes, targets)
    traits = (
        _DIRECTION_WEIGHT * (stated.direction - true.direction).abs().sum(1)
        + _cross_entropy(stated.main, true.main)
        + _cross_entropy(stated.peduncle, true.peduncle)
        + _cross_entropy(stated.visible, true.visible)
        + (votes.log_radii - targets.log_radii).abs()
    )
    return {"stem": weight @ likelihood, "stem_traits": weight @ traits}
