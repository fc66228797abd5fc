"""TopNet (Tchapmi et al., 2019): a tree whose leaves are the points, all within ±1."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from torch import nn

from pcc_ensemble_ros.networks.layers import MLP
from pcc_ensemble_ros.networks.point_encoder import EncoderSizes, PointEncoder
from pcc_ensemble_ros.networks.point_network import PointNetwork, Prediction
from pcc_ensemble_ros.networks.scan import Scan
from pcc_ensemble_ros.schema import setting


class TopNet(PointNetwork):
    @dataclass(frozen=True)
    class Sizes(EncoderSizes):
        branching: tuple[int, ...] = setting((2, 2, 2, 2, 2, 4, 4, 4), "At each level.", low=1)
        features: int = setting(8, "Of a node.", low=1)
        root: tuple[int, ...] = setting((256, 64), "The root's hidden layers.", low=1)
        level: tuple[int, ...] = setting((516, 258, 129), "Each later level's.", low=1)

    def __init__(self, **sizes: Any) -> None:
        super().__init__(sizes)
        s = self.sizes
        self.encoder = PointEncoder(s)
        first, *middle, last = s.branching
        inputs = self.encoder.width, s.features
        self.root = MLP(self.encoder.width, *s.root, first * s.features, norm=s.norm)
        self.levels = nn.ModuleList(
            MLP(inputs, *s.level, children * s.features, norm=s.norm) for children in middle
        )
        self.leaves = MLP(inputs, *s.level, last * 3, norm=s.norm, gain=0.3)

    def predict(self, scan: Scan) -> Prediction:
        code = self.encoder(scan)
        shape = len(code), -1, self.sizes.features
        nodes = self.root(code).tanh().view(shape)
        for level in self.levels:
            nodes = level(code, nodes).tanh().view(shape)
        return Prediction(self.leaves(code, nodes).float().tanh().view(len(code), -1, 3))
