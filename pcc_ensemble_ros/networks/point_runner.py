"""Runs the point networks of an ensemble, which share the searches of their input."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import groupby

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state

from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.networks.layers import freeze
from pcc_ensemble_ros.networks.scan import Scan
from pcc_ensemble_ros.ops.chamfer import chamfer

Pass = Callable[[Scan], list[Tensor]]

_EXAMPLE_POINTS = 2048
_EXAMPLE_RADIUS = 0.5
_TOLERANCE = 0.01  # normalised units; 16-bit rounding can change which points get sampled


def _alone(network: nn.Module) -> Pass:
    return lambda scan: [network(scan).points]


def _stacked(networks: list[nn.Module]) -> Pass:
    """One batched pass, which a GPU needs to be busy. The scan's searches are still done once."""
    weights = stack_module_state(networks)

    def run(scan: Scan) -> list[Tensor]:
        def one(own_weights: tuple[dict[str, Tensor], ...]) -> Tensor:
            return functional_call(networks[0], own_weights, (scan,)).points

        return list(torch.vmap(one)(weights))

    return run


def _half_sphere(device: torch.device) -> Tensor:
    points = torch.randn(1, _EXAMPLE_POINTS, 3, generator=torch.Generator().manual_seed(0))
    points[..., 2] = -points[..., 2].abs()
    return _EXAMPLE_RADIUS * F.normalize(points, dim=-1).to(device)


class PointRunner:
    def __init__(
        self, checkpoints: Sequence[Checkpoint], device: torch.device, dtype: torch.dtype
    ) -> None:
        self._device = device
        self._groups: list[list[nn.Module]] = []  # neighbours of one architecture
        for _, group in groupby(checkpoints, lambda each: each.description.architecture):
            networks = [checkpoint.build().to(device) for checkpoint in group]
            for network in networks:
                freeze(network, dtype)
            self._groups.append(networks)
        self.passes = [_alone(network) for group in self._groups for network in group]

    def __call__(self, points: Tensor) -> list[Tensor]:
        """Each member's (B, P, 3) completion of (B, N, 3) normalised points."""
        scan = Scan(points)
        return [completed for run in self.passes for completed in run(scan)]

    @torch.no_grad()
    def stack(self) -> tuple[str, ...]:
        """Run each group as one pass, if that gives the same clouds. Returns why not."""
        example = _half_sphere(self._device)
        expected = self(example)
        separate = self.passes
        try:
            self.passes = [
                _stacked(group) if len(group) > 1 else _alone(group[0]) for group in self._groups
            ]
            pairs = zip(self(example), expected, strict=True)
            if all(chamfer(found, alone).mean() < _TOLERANCE for found, alone in pairs):
                return ()
            cause = "they differ from the members alone"
        except Exception as error:  # an operation that torch cannot batch
            cause = f"{error!r:.200}"
        self.passes = separate
        return (f"batched passes are off: {cause}",)
