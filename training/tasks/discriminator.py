"""CP-Net's discriminator, which judges the missing part alone."""

from __future__ import annotations

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcc_ensemble_ros.networks.layers import MLP, Dense, relu
from pcc_ensemble_ros.ops.group_max import row_max

_WIDTHS = 3, 64, 64, 128, 256


class Discriminator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Dense(a, b, relu, norm=True) for a, b in pairwise(_WIDTHS))
        self.verdict = MLP(sum(_WIDTHS[2:]), 256, 128, 16, 1, norm=True)

    def forward(self, points: Tensor, real: bool) -> Tensor:
        """The cross-entropy of its verdicts on (B, N, 3) clouds that are said to be `real`."""
        features = [points]
        for layer in self.layers:
            features.append(layer(features[-1]))
        logits = self.verdict(torch.cat([row_max(x) for x in features[2:]], dim=-1)).float()
        return F.binary_cross_entropy_with_logits(logits, torch.full_like(logits, real))
