"""Batches, losses and validation for the point networks."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from pcc_ensemble_ros.cropping.normalise import fit_frames
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.networks.layers import freeze, set_precision
from pcc_ensemble_ros.networks.scan import Scan
from pcc_ensemble_ros.ops.chamfer import chamfer

from ..bagging import sample_pool
from ..datasets.layouts import open_dataset
from ..datasets.pairs import Pairs
from ..recipe import Recipe
from .discriminator import Discriminator
from .point_losses import LOSSES, Lesson, missing_part
from .task import LayersTask

_MEASURED_PAIRS = 128


class PointTask(LayersTask):
    def __init__(self, recipe: Recipe, data: Path, device: torch.device) -> None:
        super().__init__(recipe, device)
        if recipe.batch < 2 and (recipe.sizes.get("norm", True) or recipe.loss.adversarial):
            raise InputError("'batch' must be at least 2 for batch normalisation")
        dataset = open_dataset(data, recipe.data)
        self._train, self._validation = dataset.read("train"), dataset.read("validation")
        self.normalisation, self.samples = dataset.normalisation, len(self._train)
        self._pool = sample_pool(self.samples, recipe.bag)
        if recipe.loss.adversarial:
            critic = Discriminator().to(device)
            set_precision(critic, self.dtype)
            self.helper = (
                critic,
                torch.optim.Adam(
                    critic.parameters(), eps=recipe.epsilon, weight_decay=recipe.weight_decay
                ),
            )

    def _batch(self, step: int) -> tuple[Tensor, Tensor]:
        rng, count = self.randomness(step), self.recipe.batch
        torch.manual_seed(rng.integers(2**31))
        epoch, within = divmod(step, self.steps_an_epoch)
        order = np.random.default_rng([self.recipe.seed, epoch, 1]).permutation(self._pool)
        shapes = order.take(within * count + np.arange(count), mode="wrap")
        partial, complete = self._train.take(shapes, rng.integers(self._train.views, size=count))
        # Sampling starts from the first point, so another start gives another input.
        partial = partial.roll(int(rng.integers(partial.shape[1])), 1).to(self.device)
        frames = fit_frames(partial, self.normalisation)
        stretch = partial.new_tensor(
            1 + self.recipe.data.stretch * rng.uniform(-1, 1, (count, 1, 3))
        )
        return frames.from_metres(partial) * stretch, frames.from_metres(
            complete.to(self.device)
        ) * stretch

    def losses(self, network: nn.Module, step: int) -> dict[str, Tensor]:
        (partial, truth), loss = self._batch(step), self.recipe.loss
        given = Scan(partial)
        prediction = network(given)
        if self.recipe.network == "cpnet":
            truth = missing_part(partial, truth, prediction.stages[-1].shape[1])
        lesson = Lesson(given, Scan(truth), loss, network.sizes, step // self.steps_an_epoch)
        terms = LOSSES[self.recipe.network](prediction, lesson)
        terms = {name: term * loss.scale * (1 - loss.adversarial) for name, term in terms.items()}
        if self.helper:
            critic, optimiser = self.helper
            made = prediction.stages[-1] if self.recipe.network == "cpnet" else prediction.points
            critic.requires_grad_(True).zero_grad()
            (critic(truth, real=True) + critic(made.detach(), real=False)).backward()
            optimiser.step()
            terms["adversarial"] = loss.adversarial * critic.requires_grad_(False)(made, real=True)
        return terms

    @torch.no_grad()
    def _chamfer(self, network: nn.Module, pairs: Pairs, most: int | None = None) -> float:
        distances = []
        for _, partial, complete in pairs.batches(self.recipe.batch, self.device, most):
            frames = fit_frames(partial, self.normalisation)
            points = frames.to_metres(network(Scan(frames.from_metres(partial))).points)
            distances.append(chamfer(points, complete))
        return float(torch.cat(distances).mean())

    def validate(self, network: nn.Module) -> float:
        error = self._chamfer(network.eval(), self._validation)
        network.train()
        return error

    def training_chamfer(self, checkpoint: Checkpoint) -> float:
        """On the same pairs for every member, bagged or not, so that they can be weighed."""
        network = checkpoint.build().to(self.device)
        freeze(network, self.dtype)
        return self._chamfer(network, self._train, _MEASURED_PAIRS)
