"""Maxima of features over groups of points, with a backward pass that visits only the winners."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numba import njit, types
from numba.extending import overload
from torch import Tensor

from pcc_ensemble_ros.ops.backend import backend
from pcc_ensemble_ros.ops.farthest import take
from pcc_ensemble_ros.ops.linear import linear


def group_max(values: Tensor, groups: Tensor) -> Tensor:
    """(B, G, C) maxima of (B, N, C) `values` over the (B, G, K) indices of each group."""
    if backend(values) != "cpu":
        return take(values, groups).amax(2)
    return values.gather(1, _winners(values, groups))


def row_max(values: Tensor) -> Tensor:
    """(..., 1, C) maxima of (..., K, C)."""
    if backend(values) != "cpu":
        return values.amax(-2, keepdim=True)
    return values.gather(-2, _row_winners(values))


def linear_max(values: Tensor, weight: Tensor) -> Tensor:
    """`row_max(values @ weight.T)` for (B, N, C) values. Only one row wins each channel, so the
    gradients cost N times less than the product.
    """
    return _LinearMax.apply(values, weight)


class _LinearMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, weight: Tensor) -> Tensor:
        product = linear(values, weight)
        winners = _row_winners(product)
        ctx.save_for_backward(values, weight, winners)
        return product.gather(1, winners)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        values, weight, winners = ctx.saved_tensors
        flat, gradient = values.flatten(0, 1), gradient[:, 0]
        every_row = torch.arange(len(flat), device=flat.device)
        rows = winners[:, 0] + every_row[:: values.shape[1], None]
        for_weight = F.embedding_bag(
            rows.T.contiguous(), flat, mode="sum", per_sample_weights=gradient.T.contiguous()
        )
        rows, order = rows.flatten().sort(stable=True)
        for_values = F.embedding_bag(
            order % len(weight),
            weight,
            torch.searchsorted(rows, every_row),
            mode="sum",
            per_sample_weights=gradient.flatten()[order],
        )
        return for_values.view_as(values), for_weight


def _row_winners(values: Tensor) -> Tensor:
    if backend(values) != "cpu":
        return values.argmax(-2, keepdim=True)
    flat = values.flatten(0, -3)
    groups = torch.arange(flat.shape[1]).expand(len(flat), 1, -1)
    return _winners(flat, groups).view(*values.shape[:-2], 1, -1)


def _winners(values: Tensor, groups: Tensor) -> Tensor:
    values = values.detach().contiguous()
    stored = values.view(torch.uint16) if values.dtype == torch.bfloat16 else values
    return torch.from_numpy(_argmax(stored.numpy(), groups.contiguous().numpy()))


def _as_float(value: Any) -> Any:
    """Compiled only: numba has no bfloat16, which is the upper half of a float32."""


@overload(_as_float)
def _as_float_for(value: Any) -> Any:
    def widened(value: Any) -> Any:
        return np.uint32(np.uint32(value) << 16).view(np.float32)

    def unchanged(value: Any) -> Any:
        return np.float32(value)

    return widened if value == types.uint16 else unchanged


@njit(cache=True, nogil=True)
def _argmax(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    width = values.shape[2]
    winners = np.empty((len(groups), groups.shape[1], width), np.int64)
    best, index = np.empty(width, np.float32), np.empty(width, np.int32)
    for b in range(len(groups)):
        for g in range(groups.shape[1]):
            best[:] = -np.inf
            index[:] = 0
            for k in range(groups.shape[2]):
                row = np.uint32(groups[b, g, k])
                for c in range(width):
                    value, before = _as_float(values[b, row, c]), best[c]
                    index[c] = max(index[c], np.int32(k) if value > before else np.int32(0))
                    best[c] = value if value > before else before
            for c in range(width):
                winners[b, g, c] = groups[b, g, np.uint32(index[c])]
    return winners
