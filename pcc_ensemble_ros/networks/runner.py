"""Runs networks: tensors in, tensors out. The pipeline reaches a network in no other way.

| Network | Takes | Gives |
|---|---|---|
| segmenter | colour, depth, coverage | the fields of `Segmentation` |
| linker | the fields of `Graph` | the fields of `Links` |
| trussnets | `Observation.tensors()` | the fields of `Votes`: a row for each crop and member |
| stalknet | the same, of close-ups | the fields of `Votes` |
| point networks | (B, N, 3) points | each member's (B, P, 3) points |
| combiner | pool, measured, points | moved points, log errors |
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Protocol

import torch
from torch import Tensor, nn

from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.networks.layers import freeze
from pcc_ensemble_ros.networks.point_runner import PointRunner
from pcc_ensemble_ros.networks.registry import POINT_NETWORKS, UNETS
from pcc_ensemble_ros.ops.device import choose_device, choose_dtype
from pcc_ensemble_ros.ops.kernel_check import enable_kernels
from pcc_ensemble_ros.settings import EnsembleSettings

Runner = Callable[..., Sequence[Tensor]]


class Runtime(Protocol):
    """What executes the networks. Their tensors lie on `device`."""

    device: torch.device
    dtype: torch.dtype  # of the networks' products
    notes: list[str]  # why a fast path is off

    def load(self, checkpoints: Sequence[Checkpoint]) -> Runner:
        """One runner for networks of one row of the table above."""
        ...


class TorchRuntime:
    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self.device = device
        self.dtype = dtype
        self.notes = list(enable_kernels(device))

    @classmethod
    def of(cls, settings: EnsembleSettings) -> TorchRuntime:
        device = choose_device(settings.device)
        return cls(device, choose_dtype(settings.precision, device))

    def load(self, checkpoints: Sequence[Checkpoint]) -> Runner:
        network = checkpoints[0].description.network
        if network in UNETS:
            return _UNetRunner(checkpoints, self.device, self.dtype)
        if network in POINT_NETWORKS:
            runner = PointRunner(checkpoints, self.device, self.dtype)
            if self.device.type == "cuda":
                self.notes += runner.stack()
            return runner
        (single,) = (checkpoint.build().to(self.device) for checkpoint in checkpoints)
        freeze(single, self.dtype)
        return single


def _grouped(checkpoints: list[Checkpoint]) -> nn.Module:
    """One network with the weights of all, which its convolutions read as groups."""
    network = checkpoints[0].build()
    for name, weight in network.named_parameters():
        weight.data = torch.cat([checkpoint.weights[name].float() for checkpoint in checkpoints])
    return network


class _UNetRunner:
    """Neighbours of one architecture share a pass. In each output, members vary fastest."""

    def __init__(
        self, checkpoints: Sequence[Checkpoint], device: torch.device, dtype: torch.dtype
    ) -> None:
        groups = groupby(checkpoints, lambda checkpoint: checkpoint.description.architecture)
        self._networks = [_grouped(list(group)).to(device, dtype) for _, group in groups]

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        passes = [network(*inputs) for network in self._networks]
        if len(passes) == 1:
            return passes[0]
        images = len(inputs[0])
        return [
            torch.cat([rows.unflatten(0, (images, -1)) for rows in output], dim=1).flatten(0, 1)
            for output in zip(*passes, strict=True)
        ]
