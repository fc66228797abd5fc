"""Batches and losses for the combiner, from the outputs of trained members."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from pcc_ensemble_ros.cropping.normalise import fit_frames
from pcc_ensemble_ros.networks.combiner import POOLED
from pcc_ensemble_ros.ops.chamfer import chamfer, gaps
from pcc_ensemble_ros.ops.farthest import spread
from pcc_ensemble_ros.settings import EnsembleSettings
from pcc_ensemble_ros.surface.consensus import MEASURED, consensus
from pcc_ensemble_ros.surface.pool import Pool, resample
from pcc_ensemble_ros.surface.trust import point_weights

from ..bagging import sample_pool
from ..datasets.layouts import open_dataset
from ..datasets.pairs import POINTS, Pairs
from ..recipe import Recipe
from ..scoring.shape_scores import PairCompleter
from .task import LayersTask

_MOST_PAIRS, _MOST_VALIDATED = 8000, 96
_BATCH = 32
_MOVED = 2048  # points a shape, in training
_SOME_MEMBERS = 0.3  # of the steps; the rest see all


class CombinerTask(LayersTask):
    def __init__(self, recipe: Recipe, data: Path, device: torch.device) -> None:
        super().__init__(recipe, device)
        self._members = PairCompleter(
            EnsembleSettings(recipe.combines, device=str(device), precision=recipe.precision)
        )
        dataset = open_dataset(data, recipe.data)
        self.normalisation = self._members.networks.frame
        self._train = self._predicted(dataset.read("train"), _MOST_PAIRS)
        self._validation = self._predicted(dataset.read("validation"), _MOST_VALIDATED)
        self.samples = len(self._train[0])
        self._pool = sample_pool(self.samples, recipe.bag)

    @torch.no_grad()
    def _predicted(self, pairs: Pairs, most: int) -> list[Tensor]:
        """The measured points, the truth, then each member's output, all normalised."""
        rows = []
        for _, partial, complete in tqdm(
            pairs.batches(_BATCH, self.device, most), "members", delay=2
        ):
            frames = fit_frames(partial, self.normalisation)
            clouds = spread(partial, MEASURED), complete, *self._members.networks.complete(partial)
            rows.append([frames.from_metres(cloud).half() for cloud in clouds])
        return [torch.cat(column) for column in zip(*rows, strict=True)]

    def losses(self, network: nn.Module, step: int) -> dict[str, Tensor]:
        rng, loss = self.randomness(step), self.recipe.loss
        shapes, members = rng.choice(self._pool, self.recipe.batch), np.arange(len(self._train) - 2)
        if rng.random() < _SOME_MEMBERS:
            members = rng.permutation(members)[: rng.integers(len(members)) + 1]
        signs = np.ones((len(shapes), 1, 3))
        if self.normalisation == "camera":
            signs[..., :2] = rng.choice([-1, 1], (len(shapes), 1, 2))
        mirror = torch.tensor(signs, dtype=torch.float32, device=self.device)
        measured, truth, *clouds = (self._train[i][shapes] * mirror for i in (0, 1, *members + 2))
        pool = Pool.of(clouds, self._members.chamfers[members], measured)
        weights = point_weights(pool, measured) * measured.new_tensor(
            rng.uniform(0.5, 1.5, sum(pool.counts))
        )
        context = resample(pool.points, weights, POOLED)
        points, log_errors = network(context, measured, context[:, -_MOVED:])

        def softened(lengths: Tensor) -> Tensor:
            return (
                loss.tolerance * (lengths / loss.tolerance).log1p() if loss.tolerance else lengths
            ).mean()

        off = gaps(points, truth)
        relative = off.detach() / gaps(truth[:, 256:384], truth[:, :256]).mean(1, keepdim=True) / 2
        return {
            "on_surface": softened(off),
            "coverage": loss.coverage * softened(gaps(truth, points)),
            "error": 0.01 * (relative / log_errors.exp() + log_errors).mean(),
        }

    @torch.no_grad()
    def validate(self, network: nn.Module) -> float:
        measured, truth, *clouds = (cloud.float() for cloud in self._validation)
        pool = consensus(Pool.of(clouds, self._members.chamfers, measured), POINTS, network)
        errors = (
            chamfer(points[None], true[None])
            for points, true in zip(pool.kept(), truth, strict=True)
        )
        return float(torch.cat(list(errors)).mean())
