"""Runs point networks of one architecture as one batched pass, which a GPU needs to be busy."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state

from pcc_ensemble_ros.networks.scan import Scan


class Stacked:
    def __init__(self, networks: Sequence[nn.Module]) -> None:
        self._network, self._weights = networks[0], stack_module_state(list(networks))

    def __call__(self, scan: Scan) -> list[Tensor]:
        """What depends on the scan alone is computed once, not once a member."""

        def one(weights: tuple[dict[str, Tensor], ...]) -> Tensor:
            return functional_call(self._network, weights, (scan,)).points

        return list(torch.vmap(one)(self._weights))
