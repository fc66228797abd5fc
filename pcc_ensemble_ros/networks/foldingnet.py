"""FoldingNet (Yang et al., 2018): one sheet, folded twice as a code directs."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from pcc_ensemble_ros.networks.layers import MLP, Dense, Waves, relu, square_grid
from pcc_ensemble_ros.networks.point_encoder import HIGHEST_WAVE, EncoderSizes, PointEncoder
from pcc_ensemble_ros.networks.point_network import PointNetwork, Prediction
from pcc_ensemble_ros.networks.scan import Scan
from pcc_ensemble_ros.ops.farthest import take
from pcc_ensemble_ros.ops.group_max import group_max
from pcc_ensemble_ros.schema import setting

_NEIGHBOURS = 16


@dataclass(frozen=True)
class FoldingSizes(EncoderSizes):
    graph: bool = setting(True, "The graph encoder; if false, PCN's, with the `encoder` sizes.")
    graph_layers: tuple[int, int, int] = setting((64, 128, 1024), "Per point.", low=1)
    code: tuple[int, ...] = setting((512, 512), "The graph encoder's last layers.", low=1)
    side: int = setting(45, "Of the sheet.", low=1)
    fold: tuple[int, ...] = setting((512, 512), "Each folding's hidden layers.", low=1)
    fold_waves: int = setting(0, "Sinusoids of the sheet that join it as input.", low=0)


class GraphEncoder(nn.Module):
    def __init__(self, sizes: FoldingSizes) -> None:
        super().__init__()
        local, middle, wide = sizes.graph_layers
        self.inputs, self.width = sizes.inputs, sizes.code[-1]
        self.waves = Waves(3, sizes.waves, HIGHEST_WAVE)
        self.entry = Dense((self.waves.width, 9), local, relu, norm=sizes.norm)
        self.local = nn.Sequential(
            *(Dense(a, b, relu, norm=sizes.norm) for a, b in pairwise([local] * 3))
        )
        self.first, self.second = Dense(local, middle, relu), Dense(middle, wide, gain=0.3)
        self.code = MLP(wide, *sizes.code)

    def forward(self, scan: Scan) -> Tensor:
        graph = scan.neighbours(self.inputs, self.inputs, _NEIGHBOURS)
        points = scan.points(self.inputs)
        around = take(points, graph)
        around = around - around.mean(2, keepdim=True)
        covariance = (around.mT @ around).flatten(2) / graph.shape[2]
        features = self.local(self.entry(self.waves(points), covariance))
        features = self.first(group_max(features, graph))
        return self.code(self.second.pooled(group_max(features, graph)))


class FoldingNet(PointNetwork):
    Sizes = FoldingSizes

    def __init__(self, **sizes: Any) -> None:
        super().__init__(sizes)
        s = self.sizes
        self.encoder = GraphEncoder(s) if s.graph else PointEncoder(s)
        self.waves = Waves(2, s.fold_waves, 2 * HIGHEST_WAVE)
        self.first, self.second = (
            MLP((width, self.encoder.width), *s.fold, 3, norm=s.norm, gain=0.3)
            for width in (self.waves.width, 3)
        )

    def predict(self, scan: Scan) -> Prediction:
        code = self.encoder(scan)
        sheet = self.waves(square_grid(self.sizes.side, 0.5, code.device)[None])
        return Prediction(self.second(self.first(sheet, code), code).float())
