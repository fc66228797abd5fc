"""GRNet (Xie et al., 2020): a 3D U-Net on a grid of the points, then offsets from its features."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.networks.layers import MLP, Activation, Dense, Layer, leaky, relu
from pcc_ensemble_ros.networks.point_network import PointNetwork, PointSizes, Prediction
from pcc_ensemble_ros.networks.scan import Scan
from pcc_ensemble_ros.ops.farthest import take
from pcc_ensemble_ros.ops.gridding import cubic_features, filled_cells, gridding, gridding_reverse
from pcc_ensemble_ros.schema import setting


class _Conv(Layer):
    """Has a kernel of side 4, and takes and gives channels-last (B, C, S, S, S)."""

    def __init__(
        self, inputs: int, outputs: int, activation: Activation | None, norm: bool, bias: bool
    ) -> None:
        super().__init__(4**3 * inputs, outputs, activation, norm=norm, bias=bias)

    def finish_volume(self, x: Tensor) -> Tensor:
        """From (B, S, S, S, C)."""
        return self.finish(x.reshape(-1, x.shape[-1])).view(x.shape).movedim(-1, 1)


class Down(_Conv):
    def forward(self, x: Tensor, strided: bool) -> Tensor:
        weight, bias = self.cast()
        kernel = weight.view(len(weight), 4, 4, 4, -1).movedim(-1, 1)
        x = x.to(self.precision)
        x = F.conv3d(x, kernel, bias, *((2, 1) if strided else (1, 2)))
        x = self.finish_volume(x.movedim(1, -1))
        return x if strided else F.max_pool3d(x, 2)


class Up(_Conv):
    def forward(self, x: Tensor) -> Tensor:
        """A transposed convolution of stride 2, as eight interleaved ones of side 2."""
        weight, bias = self.cast()
        kernel = weight.view(len(weight), 8, -1).transpose(0, 1).reshape(-1, 2, 2, 2, x.shape[1])
        bias = None if bias is None else bias.repeat(8)
        x = F.conv3d(x.to(self.precision), kernel.movedim(-1, 1), bias, padding=1).movedim(1, -1)
        side = 2 * x.shape[1]
        x = x.unflatten(-1, (2, 2, 2, -1)).permute(0, 1, 4, 2, 5, 3, 6, 7)
        x = x.reshape(len(x), side, side, side, -1)
        return self.finish_volume(x[:, 1:-1, 1:-1, 1:-1])


class GRNet(PointNetwork):
    @dataclass(frozen=True)
    class Sizes(PointSizes):
        side: int = setting(64, "Of the grid.", low=4)
        reach: float = setting(2.0, "The grid spans this far each way.", low=1e-6)
        channels: tuple[int, ...] = setting((32, 64, 128, 256), "After each halving.", low=1)
        strided: bool = setting(False, "Halve by the convolutions' stride, not by pooling.")
        bottleneck: int = setting(2048, "Its width.", low=1)
        coarse: int = setting(256, "Coarse points.", low=1)
        children: int = setting(8, "Final points from each.", low=1)
        head: tuple[int, ...] = setting((1792, 448, 112), "The offsets' hidden layers.", low=1)

        def __post_init__(self) -> None:
            if self.side % 2 ** len(self.channels):
                raise InputError("'sizes.side' must halve evenly once for each of 'channels'")

    def __init__(self, **sizes: Any) -> None:
        super().__init__(sizes)
        s = self.sizes
        steps = list(pairwise((1, *s.channels)))
        self.down = nn.ModuleList(Down(a, b, leaky, s.norm, bias=True) for a, b in steps)
        flat = s.channels[-1] * (s.side >> len(steps)) ** 3
        self.bottleneck = nn.Sequential(
            Dense(flat, s.bottleneck, relu), Dense(s.bottleneck, flat, relu)
        )
        self.up = nn.ModuleList(Up(b, a, relu, s.norm, not s.norm) for a, b in steps[:0:-1])
        self.vertices = Up(s.channels[0], 1, None, s.norm, not s.norm)
        sampled = [8 * width for width in s.channels[-2::-1]]
        self.offsets = MLP(sampled, *s.head, 3 * s.children, gain=0.02)

    def predict(self, scan: Scan) -> Prediction:
        s = self.sizes
        points = scan.points(s.inputs) / s.reach
        given = gridding(points, s.side)
        skips = [given[:, None]]
        for down in self.down:
            skips.append(down(skips[-1], s.strided))
        deepest = skips.pop().movedim(1, -1)
        x = (deepest + self.bottleneck(deepest.flatten(1)).view(deepest.shape)).movedim(-1, 1)
        maps = []
        for up in self.up:
            x = up(x) + skips.pop()
            maps.append(x)
        vertices = self.vertices(x)[:, 0]
        coarse = self._draw(given + vertices.relu(), points)
        offsets = self.offsets(*(cubic_features(features, coarse) for features in maps))
        fine = coarse[:, :, None] + offsets.unflatten(-1, (-1, 3))
        return Prediction(fine.flatten(1, 2) * s.reach, (coarse * s.reach,), vertices)

    def _draw(self, grid: Tensor, points: Tensor) -> Tensor:
        """Coarse points from the filled cells and the input, repeated only if too few.

        The draw is systematic. Only training varies its start, so a cloud has one answer.
        """
        filled = filled_cells(grid)
        running = F.pad(filled, (0, points.shape[1]), value=True).cumsum(1, dtype=torch.int32)
        start = torch.rand_like(points[:, :1, 0]) if self.training else 0.5
        shares = (torch.arange(self.sizes.coarse, device=grid.device) + start) / self.sizes.coarse
        chosen = torch.searchsorted(running, (shares * running[:, -1:]).int(), right=True)
        beyond = chosen - filled.shape[1]
        return torch.where(
            beyond[..., None] < 0,
            gridding_reverse(grid, chosen * (beyond < 0)),
            take(points, beyond.clamp(0, points.shape[1] - 1)),
        )
