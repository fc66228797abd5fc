"""A convolution with its skip and ReLU. For inference on a CPU, its kernel is packed ahead."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.ops.linear import suits_onednn


def packed_kernel(kernel: Tensor, stride: int, shape: torch.Size) -> Tensor | None:
    """In the layout that oneDNN would otherwise make on every call; None where it is not used.

    That depends on the input's `shape`, and one packed for another can be thirty times as slow.
    """
    if kernel.requires_grad or not suits_onednn(kernel):
        return None
    padding, groups = (kernel.shape[-1] - 1) // 2, shape[1] // kernel.shape[1]
    return torch.ops.mkldnn._reorder_convolution_weight(
        kernel, [padding] * 2, [stride] * 2, [1, 1], groups, shape
    )


def convolve(
    x: Tensor,
    kernel: Tensor,
    bias: Tensor,
    stride: int,
    groups: int,
    relu: bool,
    skip: Tensor | None,
) -> Tensor:
    padding, at_once = (kernel.shape[-1] - 1) // 2, kernel.is_mkldnn and relu and skip is None
    if kernel.is_mkldnn:
        layout: tuple[object, ...] = (
            [padding] * 2,
            [stride] * 2,
            [1, 1],
            groups,
            "relu" if at_once else "none",
            [],
            "",
        )
        out = torch.ops.mkldnn._convolution_pointwise.default(x, kernel, bias, *layout)
    else:
        out = F.conv2d(x, kernel, bias, stride, padding, groups=groups)
    out = out if skip is None else out.add_(skip)
    return out.relu_() if relu and not at_once else out
