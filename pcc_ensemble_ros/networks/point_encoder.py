"""PCN's two-stage PointNet, which TopNet and FoldingNet use as well."""

from __future__ import annotations

from dataclasses import dataclass

from torch import Tensor, nn

from pcc_ensemble_ros.networks.layers import MLP, Waves
from pcc_ensemble_ros.networks.point_network import PointSizes
from pcc_ensemble_ros.networks.scan import Scan
from pcc_ensemble_ros.ops.group_max import row_max
from pcc_ensemble_ros.schema import setting

HIGHEST_WAVE = 8.0  # radians a unit


@dataclass(frozen=True)
class EncoderSizes(PointSizes):
    encoder: tuple[int, int, int, int] = setting((128, 256, 512, 1024), "Its four layers.", low=1)
    waves: int = setting(0, "Sinusoids of the position that join it as input.", low=0)


class PointEncoder(nn.Module):
    def __init__(self, sizes: EncoderSizes) -> None:
        super().__init__()
        first, local, second, self.width = sizes.encoder
        self.inputs, self.waves = sizes.inputs, Waves(3, sizes.waves, HIGHEST_WAVE)
        self.local = MLP(self.waves.width, first, local, norm=sizes.norm)
        self.whole = MLP((local, local), second, self.width, norm=sizes.norm, gain=0.5)

    def forward(self, scan: Scan) -> Tensor:
        """(B, 1, width) code."""
        features = self.local(self.waves(scan.points(self.inputs)))
        return self.whole.pooled(row_max(features), features)
