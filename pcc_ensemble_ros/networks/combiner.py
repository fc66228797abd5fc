"""The learned part of `consensus`: from the members' pooled points, where the surface lies."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from pcc_ensemble_ros.networks.layers import MLP, Dense, relu
from pcc_ensemble_ros.ops.farthest import spread, take
from pcc_ensemble_ros.ops.group_max import group_max, row_max
from pcc_ensemble_ros.ops.nearest import nearest
from pcc_ensemble_ros.ops.neighbours import neighbours

POOLED = 6144  # points that it reads, however many members there are
_ANCHORS, _FAR_ANCHORS = 256, 48
_GROUP, _MEASURED_GROUP, _LINKS, _READ = 40, 16, 10, 3


class _Exchange(nn.Module):
    """An edge convolution that sees where neighbours lie from a point, but not where that is."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.far, self.near = Dense(width, width, bias=False), Dense(width, width, gain=0.5)
        self.place = Dense(3, width, bias=False, gain=0.4, exact=True)
        self.mix = Dense(width, width, gain=0.4)

    def forward(self, x: Tensor, anchors: Tensor, links: Tensor) -> Tensor:
        place = self.place(anchors)
        return x + self.mix(relu(group_max(self.far(x) + place, links) + (self.near(x) - place)))


class Combiner(nn.Module):
    """It knows neither the members nor the cloud's place and scale, only that z is the ray."""

    def __init__(self, width: int = 96, rounds: int = 4) -> None:
        super().__init__()
        self.of_pool, self.of_measured = MLP(3, 32, width // 2), MLP(3, 32, width // 2)
        self.enter = Dense((width // 2,) * 3, width)
        self.rounds = nn.ModuleList(_Exchange(width) for _ in range(rounds))
        self.offer, self.offset = Dense(width, 64), Dense(3, 64, bias=False)
        self.blend = Dense(64, 64, relu)
        self.leave = MLP((64, 3), 64, 4, gain=0.05)

    def forward(self, pool: Tensor, measured: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """Moves (B, N, 3) `points` onto the surface, and gives the (B, N) logarithm of how far
        off each may still be, in about the spacing of 256 even points.

        Any prefix of `pool` must be a fair sample of it.
        """
        anchors = spread(pool[:, : 2 * _ANCHORS], _ANCHORS)
        links = neighbours(anchors, anchors, _LINKS)
        spacing = (take(anchors, links[..., 2]) - anchors).norm(dim=-1).median(1).values
        unit, middle = spacing.clamp_min(1e-9)[:, None, None], anchors.mean(1, keepdim=True)
        pool, measured, inside, anchors = (
            (p - middle) / unit for p in (pool, measured, points, anchors)
        )

        def around(centres: Tensor, among: Tensor, chosen: Tensor) -> Tensor:
            offsets = take(among, chosen) - centres[:, :, None]
            return offsets / (1 + offsets.detach().square().sum(-1, keepdim=True) / 9).sqrt()

        group = self.of_pool(around(anchors, pool, neighbours(anchors, pool, _GROUP)))
        seen = self.of_measured(
            around(anchors, measured, neighbours(anchors, measured, _MEASURED_GROUP))
        )
        x = self.enter(row_max(group)[:, :, 0], group.mean(2), row_max(seen)[:, :, 0])
        far_links = neighbours(anchors, anchors[:, :_FAR_ANCHORS], _LINKS // 2)
        for index, exchange in enumerate(self.rounds):
            x = exchange(x, anchors, far_links if index % 4 == 2 else links)

        read = neighbours(inside, anchors, _READ)
        hidden = relu(take(self.offer(x), read) + self.offset(around(inside, anchors, read)))
        to_measured = around(inside, measured, nearest(inside, measured)[..., None])[:, :, 0]
        move, log_error = (
            self.leave(self.blend(hidden).mean(2), to_measured).float().split([3, 1], -1)
        )
        return torch.addcmul(points, move, unit), log_error[..., 0]
