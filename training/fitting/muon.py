"""Muon (Jordan et al., 2024) in the device's fastest precision. torch's always takes bfloat16,
which makes a whole step several times as slow on a processor that emulates it.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from pcc_ensemble_ros.ops.device import fastest_dtype

_MOMENTUM, _ROUNDS = 0.95, 5
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.775, 2.0315
_ADAMW_RMS = 0.2  # so that one learning rate serves both optimisers


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz rounds, which bring every singular value near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix / matrix.norm().clamp_min(1e-7)
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        higher = gram.addmm(gram, gram, beta=_CUBIC, alpha=_QUINTIC)
        matrix = matrix.addmm(higher, matrix, beta=_LINEAR)
    return matrix


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: list[nn.Parameter], rate: float, decay: float) -> None:
        super().__init__(matrices, {"lr": rate, "weight_decay": decay})
        self._dtype = fastest_dtype(matrices[0].device)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is None:
                continue
            state = self.state[weight]
            if not state:
                state["momentum_buffer"] = torch.zeros_like(weight)
            momentum = state["momentum_buffer"].lerp_(weight.grad, 1 - _MOMENTUM)
            update = _orthogonalised(weight.grad.lerp(momentum, _MOMENTUM).to(self._dtype))
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(update, alpha=group["lr"] * _ADAMW_RMS * max(weight.shape) ** 0.5)
