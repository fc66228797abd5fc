"""The edge convolution of PoinTr and CP-Net, computed without ever forming the edges."""

from __future__ import annotations

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcc_ensemble_ros.networks.layers import Layer, leaky
from pcc_ensemble_ros.ops.group_max import group_max
from pcc_ensemble_ros.ops.linear import linear

_GROUPS = 4


class EdgeConv(Layer):
    """The maximum over neighbours j of leaky(norm(W [x_j - x_i, x_i])).

    The product splits into a term for j and a term for i, and what follows it is monotonic. So
    the matrix meets each point once, not each edge, and the maximum can come first.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        norm: Literal["batch", "group", "none"],
        exact: bool = False,
    ) -> None:
        bare = norm == "none"
        super().__init__(
            (inputs, inputs), outputs, leaky, norm=norm == "batch", bias=bare, exact=exact
        )
        self.group_norm = nn.GroupNorm(_GROUPS, outputs) if norm == "group" else None

    def forward(self, sources: Tensor, centres: Tensor, neighbours: Tensor) -> Tensor:
        """(B, M, outputs) for (B, M, C) centres with (B, M, K) indices into (B, N, C) sources."""
        weight, bias = self.cast()
        of_difference, of_centre = weight.chunk(2, dim=1)
        far = linear(sources.to(self.precision), of_difference)
        near = linear(centres.to(self.precision), of_centre - of_difference, bias)
        norm = self.norm or self.group_norm
        if norm is None:
            return leaky(group_max(far, neighbours) + near)
        far, near = far.float(), near.float()
        mean, variance = self._statistics(far, near, neighbours)
        scale = norm.weight * (variance + norm.eps).rsqrt()
        highest = group_max(far * scale, neighbours) + (norm.bias - mean * scale)
        return leaky(torch.addcmul(highest, near, scale))

    def _statistics(self, far: Tensor, near: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
        norm = self.norm
        if norm and not self.training:
            return norm.running_mean, norm.running_var  # type: ignore[return-value]
        moments = _edge_moments(far, near, neighbours)
        if norm:
            mean, square = moments.mean(1)
        else:
            grouped = moments.unflatten(-1, (_GROUPS, -1))
            mean, square = grouped.mean(-1, keepdim=True).expand_as(grouped).flatten(-2)
        variance = (square - mean**2).clamp_min(0)
        if norm:
            for running, now in (norm.running_mean, mean), (norm.running_var, variance):
                running.lerp_(now.detach()[0], norm.momentum)  # type: ignore[union-attr, arg-type]
        return mean, variance


def _edge_moments(far: Tensor, near: Tensor, neighbours: Tensor) -> Tensor:
    """(2, B, 1, C) mean and mean square of far_j + near_i over each cloud's edges."""
    clouds, points = far.shape[:2]
    rows = neighbours + torch.arange(clouds, device=far.device)[:, None, None] * points
    around = F.embedding_bag(rows.flatten(0, 1), far.flatten(0, 1), mode="sum").view_as(near)
    around = around / neighbours.shape[2]
    edges = neighbours.flatten(1)
    shares = far.new_zeros(clouds, points).scatter_add_(1, edges, far.new_ones(edges.shape))
    far_square = (shares / edges.shape[1])[:, None] @ far.square()
    square = (near * torch.add(near, around, alpha=2)).mean(1, keepdim=True) + far_square
    return torch.stack([around.mean(1, keepdim=True) + near.mean(1, keepdim=True), square])
