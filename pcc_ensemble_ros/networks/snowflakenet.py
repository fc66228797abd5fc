"""SnowflakeNet (Xiang et al., 2021): seeds that split, stage by stage, under local attention."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from pcc_ensemble_ros.networks.layers import MLP, Dense, relu
from pcc_ensemble_ros.networks.point_network import PointNetwork, PointSizes, Prediction
from pcc_ensemble_ros.networks.scan import Scan
from pcc_ensemble_ros.ops.farthest import spread, take
from pcc_ensemble_ros.ops.group_max import row_max
from pcc_ensemble_ros.ops.neighbours import neighbours
from pcc_ensemble_ros.schema import setting


@dataclass(frozen=True)
class SnowflakeSizes(PointSizes):
    levels: tuple[int, int] = setting((512, 128), "The encoder's centres.", low=1)
    width: int = setting(128, "Of a point's feature; other widths follow it.", low=4)
    code: int = setting(512, "Its width.", low=1)
    attention: tuple[int, int] = setting((64, 256), "Its width, and its hidden layer's.", low=1)
    neighbours: int = setting(16, "In groups and in attention.", low=1)
    seeds: int = setting(256, "Points made from the code.", low=1)
    seed_width: int = setting(128, "Of their first features.", low=1)
    start: int = setting(512, "Points picked from the seeds and the input.", low=1)
    factors: tuple[int, ...] = setting((1, 2, 2), "Children of a point at each stage.", low=1)
    spacing: float = setting(1.0, "Distances between neighbours are divided by it.", low=1e-6)


class Res(nn.Module):
    def __init__(self, inputs: int | Sequence[int], hidden: int, outputs: int) -> None:
        super().__init__()
        self.branch = MLP(inputs, hidden, outputs, gain=0.5)
        self.shortcut = Dense(inputs, outputs, gain=0.8)

    def forward(self, *parts: Tensor) -> Tensor:
        return self.branch(*parts) + self.shortcut(*parts)


class VectorAttention(nn.Module):
    """As in the code that the thesis ran, a point attends over its own value."""

    def __init__(self, inputs: int, sizes: SnowflakeSizes) -> None:
        super().__init__()
        (width, hidden), self.spacing = sizes.attention, sizes.spacing
        self.query, self.value = Dense(inputs, width), Dense(inputs, width)
        self.key = Dense(inputs, width)
        self.position = MLP(3, width, width, norm=sizes.norm)
        self.weights = MLP(width, hidden, width, norm=sizes.norm, gain=0.5)

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, points: Tensor, graph: Tensor
    ) -> Tensor:
        points = points / self.spacing
        position = self.position(points[:, :, None] - take(points, graph))
        relation = self.query(query)[:, :, None] - take(self.key(key), graph) + position
        return self.value(value) + (self.weights(relation).softmax(2) * position).sum(2)


class Level(nn.Module):
    """Groups the points around fewer centres, which then attend to one another."""

    def __init__(self, inputs: int, outputs: int, sizes: SnowflakeSizes) -> None:
        super().__init__()
        self.count, self.spacing, narrow = sizes.neighbours, sizes.spacing, sizes.attention[0]
        self.of_offset, self.of_feature = (
            Dense(3, outputs // 2),
            Dense(inputs, outputs // 2, bias=False),
        )
        self.group = Dense(outputs // 2, outputs)
        self.enter, self.leave = Dense(outputs, narrow), Dense(narrow, outputs, gain=0.5)
        self.attention = VectorAttention(narrow, sizes)

    def forward(self, scan: Scan, features: Tensor, centres: int) -> Tensor:
        groups = scan.neighbours(centres, features.shape[1], self.count)
        points = scan.points(centres)
        offsets = (take(scan.points(features.shape[1]), groups) - points[:, :, None]) / self.spacing
        hidden = relu(self.of_offset(offsets) + take(self.of_feature(features), groups))
        features = row_max(self.group(hidden))[:, :, 0]
        x, graph = self.enter(features), scan.neighbours(centres, centres, self.count)
        return features + self.leave(self.attention(x, x, x, points, graph))


class Seeds(nn.Module):
    def __init__(self, sizes: SnowflakeSizes) -> None:
        super().__init__()
        self.count, width = sizes.seeds, sizes.width
        self.split = Dense(sizes.code, sizes.seeds * sizes.seed_width)
        self.first = Res((sizes.seed_width, sizes.code), width, width)
        self.second = Res(width, width // 2, width)
        self.third = Res((width, sizes.code), width, width)
        self.place = MLP(width, width // 2, 3, gain=0.2, exact=True)

    def forward(self, code: Tensor) -> Tensor:
        x = self.split(code).view(len(code), self.count, -1)
        return self.place(self.third(self.second(self.first(x, code)), code))


class Deconvolution(nn.Module):
    def __init__(self, factor: int, sizes: SnowflakeSizes) -> None:
        super().__init__()
        self.factor, self.count, width = factor, sizes.neighbours, sizes.width
        self.local = MLP(3, width // 2, width)
        self.query = MLP((width, width, sizes.code), 2 * width, width)
        self.value = Res((width, width), width, width)
        self.attention = VectorAttention(width, sizes)
        self.leave = Dense(sizes.attention[0], width, gain=0.5)
        self.narrow = MLP(width, width // 2, width // 4)
        self.split = Dense(width // 4, factor * width, bias=False)
        self.displacement = Res((width, width), width, width)
        self.move = MLP(width, width // 2, 3, gain=0.02)

    def forward(self, points: Tensor, code: Tensor, key: Tensor | None) -> tuple[Tensor, Tensor]:
        """The children's positions, and their features, which are the next stage's key."""
        local = self.local(points)
        query = self.query(local, row_max(local), code)
        key = query if key is None else key
        value, graph = self.value(key, query), neighbours(points, points, self.count)
        context = value + self.leave(self.attention(query, key, value, points, graph))
        children = self.split(self.narrow(context)).unflatten(-1, (self.factor, -1))
        features = self.displacement(children, context[:, :, None])
        moved = points[:, :, None] + self.move(features.relu()).float().tanh()
        return moved.flatten(1, 2), features.flatten(1, 2)


class SnowflakeNet(PointNetwork):
    Sizes = SnowflakeSizes

    def __init__(self, **sizes: Any) -> None:
        super().__init__(sizes)
        s = self.sizes
        self.levels = nn.ModuleList([Level(3, s.width, s), Level(s.width, 2 * s.width, s)])
        self.code = MLP((3, 2 * s.width), s.code, s.code, gain=0.3)
        self.seeds = Seeds(s)
        self.stages = nn.ModuleList(Deconvolution(factor, s) for factor in s.factors)

    def predict(self, scan: Scan) -> Prediction:
        s = self.sizes
        features = given = scan.points(s.inputs)
        for level, centres in zip(self.levels, s.levels, strict=True):
            features = level(scan, features, centres)
        code = self.code.pooled(scan.points(s.levels[-1]), features)
        clouds = [self.seeds(code)]
        points, key = spread(torch.cat([clouds[0], given], dim=1), s.start), None
        for stage in self.stages:
            points, key = stage(points, code, key)
            clouds.append(points)
        return Prediction(points, tuple(clouds[:-1]))
