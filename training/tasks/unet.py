"""What the tasks of the U-Nets share: a folder of image records, and mixed precision."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import nn

from pcc_ensemble_ros.networks.profile import Profile

from ..images.records import Batch, Records, read_profile
from ..recipe import Recipe
from .batches import Batches
from .task import Task


class UNetTask(Task):
    profile: Profile
    record_kind: str
    record_dtype: Callable[[Profile], np.dtype]

    def __init__(self, recipe: Recipe, data: Path, device: torch.device) -> None:
        super().__init__(recipe, device)
        self.profile = read_profile(data)
        self._records = Records(data, self.record_kind, self.record_dtype(self.profile), recipe.bag)
        self.samples = len(self._records)
        self.batches = Batches(self.batch, device)

    def batch(self, step: int) -> Batch:
        """On the CPU. It also lists the cells that vote: finding those would halt a GPU."""
        raise NotImplementedError

    def prepare(self, network: nn.Module) -> list[nn.Parameter]:
        torch.backends.cudnn.benchmark = True  # every batch has one shape
        # Only the convolutions may lose precision: losses and coordinates stay in float32.
        mixed = torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)
        network.unet.forward = mixed(network.unet.forward)  # type: ignore[union-attr]
        return [weight for weight in network.parameters() if weight.ndim == 2][:-1]
