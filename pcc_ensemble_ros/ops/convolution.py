"""A convolution with its skip and ReLU. For inference on a CPU, its kernel is packed ahead."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.ops.linear import suits_onednn
from pcc_ensemble_ros.ops.private_torch import onednn_convolution, pack_kernel


def _padding(kernel: Tensor) -> int:
    return (kernel.shape[-1] - 1) // 2


def packed_kernel(kernel: Tensor, stride: int, shape: torch.Size) -> Tensor | None:
    """In the layout that oneDNN would otherwise make on every call; None where it is not used.

    That depends on the input's `shape`, and one packed for another can be thirty times as slow.
    """
    if kernel.requires_grad or not suits_onednn(kernel):
        return None
    groups = shape[1] // kernel.shape[1]
    return pack_kernel(kernel, stride, _padding(kernel), groups, shape)


def convolve(
    x: Tensor,
    kernel: Tensor,
    bias: Tensor,
    stride: int,
    groups: int,
    relu: bool,
    skip: Tensor | None,
) -> Tensor:
    fused_relu = kernel.is_mkldnn and relu and skip is None
    if kernel.is_mkldnn:
        out = onednn_convolution(x, kernel, bias, stride, _padding(kernel), groups, fused_relu)
    else:
        out = F.conv2d(x, kernel, bias, stride, _padding(kernel), groups=groups)
    if skip is not None:
        out = out.add_(skip)
    return out.relu_() if relu and not fused_relu else out
