"""Two learners in a row, trained as one: the second completes the first one's output again."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.networks.point_network import Prediction
from pcc_ensemble_ros.networks.scan import Scan
from pcc_ensemble_ros.schema import build


@dataclass(frozen=True)
class Stage:
    network: str
    sizes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class CascadeSizes:
    first: Stage
    second: Stage


class Cascade(nn.Module):
    def __init__(self, networks: Mapping[str, Callable[..., nn.Module]], /, **sizes: Any) -> None:
        super().__init__()
        self.sizes = build(CascadeSizes, sizes, "sizes.")
        stages = self.sizes.first, self.sizes.second
        if any(stage.network not in networks for stage in stages):
            raise InputError(f"a cascade's stages must be among {', '.join(networks)}")
        self.first, self.second = (networks[stage.network](**stage.sizes) for stage in stages)

    def forward(self, scan: Scan) -> Prediction:
        draft = self.first(scan)
        measured = scan.points(self.first.sizes.points_read)  # type: ignore[union-attr, arg-type]
        final = self.second(Scan(torch.cat([measured, draft.points], dim=1)))
        return Prediction(final.points, (draft.points,))
