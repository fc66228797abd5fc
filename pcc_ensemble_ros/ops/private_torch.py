"""Every call to a part of torch that is not public, each with a public way to the same result.

Any release of torch may change these calls, so oneDNN's are tried once before they are trusted.
"""

from __future__ import annotations

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

_MISSING = (AttributeError, RuntimeError, TypeError)  # what a call that is gone or changed raises


@cache
def cpu_has_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 itself. Where torch cannot tell, it does not."""
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    try:
        return bool(torch.cpu._is_avx512_bf16_supported())
    except _MISSING:
        return False


def owned_view(fresh: Tensor, shape: list[int]) -> Tensor:
    """`fresh` in another shape, which autograd does not count as a view of it.

    Nothing else may use `fresh`. Activating a true view in place makes autograd copy its gradient.
    """
    try:
        return torch.ops.aten._unsafe_view(fresh.contiguous(), shape)
    except _MISSING:
        return fresh.reshape(shape)


def pack_linear(weight: Tensor) -> Tensor:
    """An (outputs, inputs) weight in oneDNN's layout. This and the rest need `has_onednn`."""
    return torch.ops.mkldnn._reorder_linear_weight(weight, None)


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
    activation = "relu" if relu else "none"
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, activation, [], "")


def onednn_weight_gradient(gradient: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    """`gradient.T @ x`, for a float32 `weight`."""
    gradients = torch.mkldnn_linear_backward_weights(
        gradient.to_mkldnn(), x.to_mkldnn(), weight.contiguous(), False
    )
    return gradients[0]


def relu_gradient(gradient: Tensor, out: Tensor) -> Tensor:
    return torch.ops.aten.threshold_backward(gradient, out, 0)


def pack_kernel(
    kernel: Tensor, stride: int, padding: int, groups: int, shape: torch.Size
) -> Tensor:
    """A convolution's kernel in oneDNN's layout for inputs of that `shape`."""
    return torch.ops.mkldnn._reorder_convolution_weight(
        kernel, [padding] * 2, [stride] * 2, [1, 1], groups, shape
    )


def onednn_convolution(
    x: Tensor, kernel: Tensor, bias: Tensor, stride: int, padding: int, groups: int, relu: bool
) -> Tensor:
    activation = "relu" if relu else "none"
    return torch.ops.mkldnn._convolution_pointwise.default(
        x, kernel, bias, [padding] * 2, [stride] * 2, [1, 1], groups, activation, [], ""
    )


@cache
@torch.no_grad()
@torch.autocast("cpu", enabled=False)
def has_onednn() -> bool:
    """Whether the calls above exist here and agree with torch's public ones, which else serve."""
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    matrix = torch.linspace(-1, 1, 16, device="cpu").view(4, 4)
    bias = matrix[0]
    image = matrix.view(1, 4, 2, 2).contiguous(memory_format=torch.channels_last)
    kernel = matrix.view(4, 4, 1, 1)
    try:
        packed_kernel = pack_kernel(kernel, 1, 0, 1, image.shape)
        found = [
            onednn_linear(matrix, pack_linear(matrix), bias, relu=True),
            onednn_weight_gradient(matrix, matrix, matrix),
            relu_gradient(matrix, matrix),
            onednn_convolution(image, packed_kernel, bias, 1, 0, 1, relu=True),
        ]
    except _MISSING:
        return False
    expected = [
        F.linear(matrix, matrix, bias).relu(),
        matrix.T @ matrix,
        matrix.relu(),
        F.conv2d(image, kernel, bias).relu(),
    ]
    return all(a.allclose(b, atol=1e-5) for a, b in zip(found, expected, strict=True))
