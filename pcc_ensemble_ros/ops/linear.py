"""A linear layer with its ReLU. On a CPU, oneDNN's is up to three times as fast as torch's own."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.ops import private_torch
from pcc_ensemble_ros.ops.backend import backend

_NARROWEST_ONEDNN_GRADIENT = 64  # under this width, changing the layout costs more than it gains


def suits_onednn(weight: Tensor) -> bool:
    if backend(weight) != "cpu" or not torch.backends.mkldnn.enabled:
        return False
    native = weight.dtype == torch.float32 or private_torch.cpu_has_bfloat16()
    return native and private_torch.has_onednn()


def packed(weight: Tensor) -> Tensor:
    """A weight that `suits_onednn`, in the layout of its products; it takes no gradients."""
    return private_torch.pack_linear(weight.detach().contiguous())


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, relu: bool = False) -> Tensor:
    """For (rows, inputs) or, without `relu`, (..., inputs)."""
    if not (weight.is_mkldnn or suits_onednn(weight)):
        out = F.linear(x, weight, bias)
        return out.relu_() if relu else out
    if torch.is_grad_enabled() and (x.requires_grad or weight.requires_grad):
        return _Linear.apply(x, weight, bias, relu)
    return _product(x, weight, bias, relu)


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None, relu: bool = False) -> Tensor:
    weight = weight if weight.is_mkldnn else weight.contiguous()
    return private_torch.onednn_linear(x, weight, bias, relu)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
        out = _product(x, weight, bias, relu)
        ctx.save_for_backward(x, weight, out if relu else None)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, out = ctx.saved_tensors
        wants_x, wants_weight, wants_bias, _ = ctx.needs_input_grad
        if out is not None:
            gradient = private_torch.relu_gradient(gradient, out)
        rows = gradient.reshape(-1, len(weight))
        inputs = x.reshape(-1, x.shape[-1])
        return (
            _product(rows, weight.T).view(x.shape) if wants_x else None,
            _for_weight(rows, inputs, weight) if wants_weight else None,
            rows.sum(0) if wants_bias else None,
            None,
        )


def _for_weight(rows: Tensor, inputs: Tensor, weight: Tensor) -> Tensor:
    if weight.dtype != torch.float32 or min(weight.shape) < _NARROWEST_ONEDNN_GRADIENT:
        return rows.T @ inputs
    return private_torch.onednn_weight_gradient(rows, inputs, weight)
