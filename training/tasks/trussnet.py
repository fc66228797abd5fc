"""Batches and losses for trussnet."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.networks.interface import Observation
from pcc_ensemble_ros.networks.trussnet import FRUIT_TRAITS, STEM_TRAITS, Votes

from ..images.records import Batch, Records, as_batch, recolour, restore_image
from ..images.views import DEPTH_BEYOND, MOST_FRUITS, VIEW_RECORD
from ..recipe import Recipe
from ..scoring.measure import training_chamfer
from .task import UNetTask

_IMAGES = "colour", "coverage", "depth", "mask", "stem", "voted_fruit", "shares"
_MEASURED_FRAMES = 80
_cross_entropy = F.binary_cross_entropy_with_logits


def _mirrored(rng: np.random.Generator, record: np.void) -> dict[str, np.ndarray]:
    y, x = rng.choice([-1, 1], 2)
    sample = {name: record[name][::y, ::x] for name in _IMAGES}
    return sample | {
        "stem": sample["stem"] * np.array([x, y, 1, 1, x, y, 1, 1, 1, 1, 1, 1], np.float32),
        "fruits": record["fruits"] * np.array([x, y, 1, 1, 1, 1, x * y, x, y, 1, 1, 1], np.float32),
        "distance": record["distance"],
        "scale": record["scale"],
    }


class TrussNetTask(UNetTask):
    normalisation = "view"

    def __init__(self, recipe: Recipe, data: Path, device: torch.device) -> None:
        super().__init__(recipe, device)
        self._records = Records(data, "views", VIEW_RECORD, recipe.bag)
        self.samples = len(self._records)

    def losses(self, network: nn.Module, step: int) -> dict[str, Tensor]:
        rng, count = self.randomness(step), self.recipe.batch
        samples = [_mirrored(rng, record) for record in self._records.draw(rng, count)]
        batch = as_batch({k: np.stack([s[k] for s in samples]) for k in samples[0]}, self.device)
        deepest = batch["distance"][:, None, None] + DEPTH_BEYOND
        view = restore_image(batch, deepest, batch["mask"] / 255)
        if rng.random() < 0.7:
            view = recolour(rng, view)
        votes = network(Observation(view, batch["distance"], batch["scale"]))
        shares = batch["shares"].flatten(1, 2).mT / 255
        presence = _cross_entropy(votes.logits, shares, reduction="none").mean((0, 2))
        return {
            "presence": presence @ presence.new_tensor([10.0, 12.0, 10.0]),
            **_fruit_losses(votes, batch, shares),
            **_stem_losses(votes, batch, shares),
        }

    def training_chamfer(self, checkpoint: Checkpoint) -> float:
        return training_chamfer(checkpoint, min(checkpoint.description.steps, _MEASURED_FRAMES))


def _misses(
    votes: Votes, cells: tuple[Tensor | int, ...], targets: Tensor
) -> tuple[Tensor, Tensor]:
    """(n, 2) errors across and along the ray, and their Laplace negative log-likelihood."""
    offset = votes.positions[cells] - targets[:, :3]
    across = (offset[:, :2].square().sum(1) + 1e-8).sqrt()
    errors = torch.stack([across, offset[:, 2].abs()], dim=1)
    log_errors = votes.log_errors[cells]
    return errors, (errors / log_errors.exp() + log_errors).sum(1)


def _fruit_losses(votes: Votes, batch: Batch, shares: Tensor) -> dict[str, Tensor]:
    cells = image, layer, cell = (shares[:, :2] > 0.1).nonzero(as_tuple=True)
    fruit = batch["voted_fruit"].flatten(1, 2)[image, cell, layer].long()
    targets = batch["fruits"][image, fruit]
    shapes, ripeness, visible, belongs = targets[:, 4:].split(FRUIT_TRAITS, dim=1)
    # A large fruit casts many votes and a half-hidden one few; this evens them out in part.
    ballot = (image * 2 + layer) * MOST_FRUITS + fruit
    weight = shares[cells] / (torch.bincount(ballot, shares[cells])[ballot] + 4).sqrt()
    weight = (
        weight * (0.3 + 0.7 * belongs[:, 0]) * torch.where(layer > 0, 0.9 - 0.7 * visible[:, 0], 1)
    )
    weight = weight / (25 * len(shares))

    errors, likelihood = _misses(votes, cells, targets)
    said = votes.traits[cells].split(FRUIT_TRAITS, dim=1)
    traits = (
        (0.2 * said[0] - shapes).abs().sum(1) * 2
        + (said[1] - ripeness).abs()[:, 0]
        + (said[2] - visible).abs()[:, 0]
    )
    membership = _cross_entropy(said[3], belongs, reduction="none")[:, 0] * (3 - 2 * belongs[:, 0])
    return {
        "centre": weight @ (errors.sum(1) / targets[:, 3].exp()).clamp_max(3),
        "likelihood": 0.5 * weight @ likelihood,
        "radius": 8 * weight @ (votes.log_radii[cells] - targets[:, 3]).abs(),
        "traits": weight @ traits,
        "belonging": weight @ membership,
    }


def _stem_losses(votes: Votes, batch: Batch, shares: Tensor) -> dict[str, Tensor]:
    image, cell = (shares[:, 2] > 0.1).nonzero(as_tuple=True)
    cells = image, 2, cell
    targets = batch["stem"].flatten(1, 2)[image, cell]
    directions, flags, _ = targets[:, 4:].split(STEM_TRAITS, dim=1)
    weight = shares[cells] * (1 + 2 * flags[:, 1]) / (150 * len(shares))
    said = votes.traits[cells].split(STEM_TRAITS, dim=1)
    traits = (
        0.3 * (said[0] - directions).abs().sum(1)
        + _cross_entropy(said[1], flags, reduction="none").sum(1)
        + (votes.log_radii[cells] - targets[:, 3]).abs()
    )
    return {
        "stem": 0.7 * weight @ _misses(votes, cells, targets)[1],
        "stem_traits": 0.6 * weight @ traits,
    }
