"""What the training loop asks of each kind of network."""

from __future__ import annotations

import sys

import numpy as np
import torch
from torch import Tensor, nn

from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.networks.layers import set_precision
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.ops.device import choose_dtype
from pcc_ensemble_ros.ops.kernel_check import enable_kernels

from ..recipe import Recipe

_NARROWEST_FOR_MUON = 16


class Task:
    normalisation: str  # as its checkpoints state it
    profile: Profile | None = None  # likewise
    samples: int  # in the training set

    def __init__(self, recipe: Recipe, device: torch.device) -> None:
        self.recipe, self.device = recipe, device
        self.dtype = choose_dtype(recipe.precision, device)
        for note in enable_kernels(device):
            print(f"warning: {note}", file=sys.stderr)
        # A module that `losses` trains for itself. The loop saves both and sets the rate.
        self.helper: tuple[nn.Module, torch.optim.Optimizer] | None = None

    @property
    def steps_an_epoch(self) -> int:
        return max(self.samples // self.recipe.batch, 1)

    @property
    def steps(self) -> int:
        return self.recipe.epochs * self.steps_an_epoch or self.recipe.steps

    def randomness(self, step: int) -> np.random.Generator:
        """A step's draws depend on nothing that came before, so a resumed run repeats them."""
        return np.random.default_rng([self.recipe.seed, step])

    def prepare(self, network: nn.Module) -> list[nn.Parameter]:
        """Set the network's precision, and return the matrices that suit Muon."""
        raise NotImplementedError

    def losses(self, network: nn.Module, step: int) -> dict[str, Tensor]:
        raise NotImplementedError

    def validate(self, network: nn.Module) -> float | None:
        """The error that picks the checkpoint. With none, the latest is taken."""
        return None

    def training_chamfer(self, checkpoint: Checkpoint) -> float | None:
        return None


class LayersTask(Task):
    """For networks made of our own layers."""

    def prepare(self, network: nn.Module) -> list[nn.Parameter]:
        set_precision(network, self.dtype)
        matrices = (weight for weight in network.parameters() if weight.ndim == 2)
        return [weight for weight in matrices if min(weight.shape) >= _NARROWEST_FOR_MUON]
