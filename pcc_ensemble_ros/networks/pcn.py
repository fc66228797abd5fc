"""PCN (Yuan et al., 2018): coarse points from a code, and a folded patch around each."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from pcc_ensemble_ros.networks.layers import MLP, square_grid
from pcc_ensemble_ros.networks.point_encoder import EncoderSizes, PointEncoder
from pcc_ensemble_ros.networks.point_network import PointNetwork, Prediction
from pcc_ensemble_ros.networks.scan import Scan
from pcc_ensemble_ros.schema import setting


class PCN(PointNetwork):
    @dataclass(frozen=True)
    class Sizes(EncoderSizes):
        decoder: tuple[int, ...] = setting((1024, 1024), "From the code to coarse points.", low=1)
        coarse: int = setting(128, "Coarse points.", low=1)
        patch: int = setting(4, "Side of each one's grid.", low=1)
        reach: float = setting(0.05, "Half the grid's width.", low=0)
        fold: tuple[int, ...] = setting((512, 512), "The folding's hidden layers.", low=1)

    def __init__(self, **sizes: Any) -> None:
        super().__init__(sizes)
        s = self.sizes
        self.encoder = PointEncoder(s)
        self.coarse = MLP(self.encoder.width, *s.decoder, 3 * s.coarse, gain=0.2, exact=True)
        self.fold = MLP((self.encoder.width, 2, 3), *s.fold, 3, norm=s.norm, gain=0.03)

    def predict(self, scan: Scan) -> Prediction:
        code = self.encoder(scan)
        coarse = self.coarse(code).view(len(code), -1, 1, 3)
        grid = square_grid(self.sizes.patch, self.sizes.reach, code.device)
        fine = coarse + self.fold(code[:, None], grid[None, None], coarse)
        return Prediction(fine.flatten(1, 2), (coarse[:, :, 0],))
