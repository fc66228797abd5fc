"""A linear layer with its ReLU. On a CPU, oneDNN's is up to three times as fast as torch's own."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.ops.backend import backend

_HAS_ONEDNN = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512") and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)


def suits_onednn(weight: Tensor) -> bool:
    if not (_HAS_ONEDNN and backend(weight) == "cpu" and torch.backends.mkldnn.enabled):
        return False
    return weight.dtype == torch.float32 or torch.cpu._is_avx512_bf16_supported()


def packed(weight: Tensor) -> Tensor:
    """A weight that `suits_onednn`, in the layout of its products; it takes no gradients."""
    weight = weight.detach().contiguous()
    return torch.ops.mkldnn._reorder_linear_weight(weight, None)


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
    return torch.ops.mkldnn._linear_pointwise.default(
        x, weight, bias, "relu" if relu else "none", [], ""
    )


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
        out = _product(x, weight, bias, relu)
        ctx.save_for_backward(x, weight, out if relu else None)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight, out), (wants_x, wants_weight, wants_bias, _) = (
            ctx.saved_tensors,
            ctx.needs_input_grad,
        )
        if out is not None:
            gradient = torch.ops.aten.threshold_backward(gradient, out, 0)
        rows, inputs = gradient.reshape(-1, len(weight)), x.reshape(-1, x.shape[-1])
        return (
            _product(rows, weight.T).view(x.shape) if wants_x else None,
            _for_weight(rows, inputs, weight) if wants_weight else None,
            rows.sum(0) if wants_bias else None,
            None,
        )


def _for_weight(rows: Tensor, inputs: Tensor, weight: Tensor) -> Tensor:
    if weight.dtype != torch.float32 or min(weight.shape) < 64:
        return rows.T @ inputs
    return torch.mkldnn_linear_backward_weights(
        rows.to_mkldnn(), inputs.to_mkldnn(), weight.contiguous(), False
    )[0]
