"""PF-Net's encoder and decoder (Huang et al., 2020), for CP-Net's ablation."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn

from pcc_ensemble_ros.networks.layers import MLP, Dense, relu
from pcc_ensemble_ros.networks.scan import Scan
from pcc_ensemble_ros.ops.group_max import row_max

_SCALES, _POOLED_LAYERS = 3, 4


class MultiResolutionEncoder(nn.Module):
    def __init__(self, inputs: int, widest: int, norm: bool) -> None:
        super().__init__()
        widths = [widest // share for share in (16, 16, 8, 4, 2, 1)]
        self.inputs, self.width = inputs, sum(widths[-_POOLED_LAYERS:])
        self.scales = nn.ModuleList(
            nn.Sequential(*(Dense(a, b, relu, norm=norm) for a, b in pairwise([3, *widths])))
            for _ in range(_SCALES)
        )
        self.mix = Dense(_SCALES, 1, relu, norm=norm)
        # Pooled features are never negative, so negative weights here would silence them all.
        nn.init.constant_(self.mix.weight, 1 / _SCALES)

    def forward(self, scan: Scan) -> Tensor:
        codes = []
        for halvings, layers in enumerate(self.scales):
            features = [scan.points(self.inputs >> halvings)]
            for layer in layers.children():
                features.append(layer(features[-1]))
            codes.append(torch.cat([row_max(x) for x in features[-_POOLED_LAYERS:]], dim=-1))
        return self.mix(torch.stack(codes, dim=-1))[..., 0]


class FractalDecoder(nn.Module):
    def __init__(self, codes: tuple[int, int, int], root: int, features: int) -> None:
        super().__init__()
        self.count, wide = root, 4 * features
        self.root = Dense(codes[2], 3 * root, gain=0.2, exact=True)
        self.split_middle = Dense(codes[1], root * features, relu)
        self.move_middle = Dense(features, 2 * 3, gain=0.02)
        self.split_fine = Dense(codes[0], 2 * root * wide, relu)
        self.move_fine = MLP(wide, wide, wide // 2, 4 * 3, gain=0.02)

    def forward(self, for_fine: Tensor, for_middle: Tensor, for_root: Tensor) -> tuple[Tensor, ...]:
        clouds = [self.root(for_root).view(len(for_root), self.count, 3)]
        for code, split, move in (
            (for_middle, self.split_middle, self.move_middle),
            (for_fine, self.split_fine, self.move_fine),
        ):
            parents = clouds[-1]
            offsets = move(split(code).view(*parents.shape[:2], -1)).unflatten(-1, (-1, 3))
            clouds.append((parents[:, :, None] + offsets).flatten(1, 2))
        return tuple(clouds)
