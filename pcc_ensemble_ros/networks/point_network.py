"""The one interface of the seven published networks: points in, points out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from pcc_ensemble_ros.networks.scan import Scan
from pcc_ensemble_ros.schema import build, setting


class Prediction(NamedTuple):
    points: Tensor  # (B, P, 3) the completed cloud
    stages: tuple[Tensor, ...] = ()  # other clouds that training supervises, coarsest first
    grid: Tensor | None = None  # GRNet's vertices, before their ReLU


@dataclass(frozen=True)
class PointSizes:
    """The defaults of each network's sizes are its paper's."""

    inputs: int = setting(2048, "Points that one pass reads, however many it is given.", low=1)
    norm: bool = setting(True, "Keep the paper's batch or group normalisation.")
    windows: int = setting(0, "Above 0, complete this many overlapping parts of a cloud.", low=0)
    pool: int = setting(512, "Points from which those windows are cut.", low=1)

    @property
    def points_read(self) -> int:
        return self.pool if self.windows else self.inputs


class PointNetwork(nn.Module):
    Sizes: ClassVar[type]
    keeps_input: ClassVar[bool] = False  # it predicts only what is missing

    def __init__(self, sizes: dict[str, Any]) -> None:
        super().__init__()
        self.sizes: Any = build(self.Sizes, sizes, "sizes.")

    def predict(self, scan: Scan) -> Prediction:
        """One pass of the published network."""
        raise NotImplementedError

    def forward(self, scan: Scan) -> Prediction:
        s = self.sizes
        if s.windows:
            windows = scan.windows(s.windows, s.pool, s.inputs)
            points, stages, _ = self.predict(windows.scan)
            prediction = Prediction(windows.join(points), tuple(map(windows.join, stages)))
        else:
            prediction = self.predict(scan)
        if not self.keeps_input:
            return prediction
        whole = torch.cat([prediction.points, scan.points(s.points_read)], dim=1)
        return prediction._replace(points=whole)
