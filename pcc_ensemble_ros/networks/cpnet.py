"""CP-Net: predicts only what is missing, and expands it by mirroring neighbours."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn

from pcc_ensemble_ros.networks.edge_conv import EdgeConv
from pcc_ensemble_ros.networks.layers import MLP, Dense, leaky, relu
from pcc_ensemble_ros.networks.pfnet import FractalDecoder, MultiResolutionEncoder
from pcc_ensemble_ros.networks.point_network import PointNetwork, PointSizes, Prediction
from pcc_ensemble_ros.networks.scan import Scan
from pcc_ensemble_ros.ops.farthest import take
from pcc_ensemble_ros.ops.group_max import row_max
from pcc_ensemble_ros.ops.neighbours import neighbours
from pcc_ensemble_ros.schema import setting

_NEIGHBOURS = 16


@dataclass(frozen=True)
class CPNetSizes(PointSizes):
    encoder: Literal["multi_edge", "pfnet"] = setting("multi_edge", "For the ablation.")
    decoder: Literal["point_expand", "pfnet"] = setting("point_expand", "For the ablation.")
    dynamic: bool = setting(False, "Find neighbours anew in each layer's features, as DGCNN does.")
    edges: tuple[int, int, int, int] = setting((64, 64, 128, 512), "The edge layers.", low=1)
    pooled: int = setting(1024, "Channels pooled; the latent is twice as wide.", low=16)
    trunk: tuple[int, int, int] = setting((1024, 512, 256), "The decoder's three codes.", low=1)
    root: int = setting(64, "Root points; eight times as many are predicted.", low=2)
    features: tuple[int, int, int] = setting((64, 64, 128), "Per point, by stage.", low=2)
    rank: int = setting(0, "Above 0, narrows the codes that give offsets to this width.", low=0)


def mirror_expand(points: Tensor, count: int) -> Tensor:
    """Each of (B, N, 3) points, followed by its `count` nearest others reflected through it."""
    around = take(points, neighbours(points, points, count + 1))
    return (2 * points[:, :, None] - around).flatten(1, 2)


class MultiEdgeEncoder(nn.Module):
    def __init__(self, sizes: CPNetSizes) -> None:
        super().__init__()
        self.inputs, self.width, self.dynamic = sizes.inputs, 2 * sizes.pooled, sizes.dynamic
        norm: Literal["batch", "none"] = "batch" if sizes.norm else "none"
        joined = [sum(sizes.edges[:2]), sum(sizes.edges[:3])]
        self.edges = nn.ModuleList(
            EdgeConv(a, b, norm, exact=a == 3)
            for a, b in zip((3, sizes.edges[0], *joined), sizes.edges, strict=True)
        )
        *mixers, self.last = (
            Dense(a, b, leaky, norm=sizes.norm, bias=not sizes.norm, gain=0.5)
            for a, b in zip((*joined, sum(sizes.edges)), (*joined, sizes.pooled), strict=True)
        )
        self.mixers = nn.ModuleList(mixers)

    def forward(self, scan: Scan) -> Tensor:
        x, graph = scan.points(self.inputs), scan.neighbours(self.inputs, self.inputs, _NEIGHBOURS)
        results: list[Tensor] = []
        for index, edges in enumerate(self.edges):
            if index >= 2:
                x = self.mixers[index - 2](torch.cat(results, dim=-1))
            if self.dynamic and index:
                graph = (
                    torch.cdist(x.float(), x.float()).topk(graph.shape[2], largest=False).indices
                )
            x = edges(x, x, graph).to(self.last.precision)
            results.append(x)
        x = self.last(torch.cat(results, dim=-1))
        return torch.cat([row_max(x), x.mean(1, keepdim=True)], dim=-1)


class _Offsets(nn.Module):
    def __init__(self, code: int, rank: int, points: int, *widths: int) -> None:
        super().__init__()
        self.points = points
        self.narrow = Dense(code, rank) if rank else nn.Identity()
        self.split = Dense(rank or code, points * widths[0], relu)
        self.move = MLP(*widths, 3, gain=0.02)

    def forward(self, code: Tensor) -> Tensor:
        return self.move(self.split(self.narrow(code)).view(len(code), self.points, -1))


class PointExpandDecoder(nn.Module):
    def __init__(self, sizes: CPNetSizes) -> None:
        super().__init__()
        self.count, (fine, middle, root) = sizes.root, sizes.trunk
        of_root, of_middle, of_fine = sizes.features
        self.split, self.place = (
            Dense(root, self.count * of_root),
            Dense(of_root, 3, gain=0.2, exact=True),
        )
        self.middle = _Offsets(middle, sizes.rank, 2 * self.count, of_middle)
        self.fine = _Offsets(fine, sizes.rank, 8 * self.count, of_fine, max(of_fine // 2, 8))

    def forward(self, for_fine: Tensor, for_middle: Tensor, for_root: Tensor) -> tuple[Tensor, ...]:
        root = self.place(self.split(for_root).view(len(for_root), self.count, -1))
        middle = mirror_expand(root, 1) + self.middle(for_middle)
        return root, middle, mirror_expand(middle, 3) + self.fine(for_fine)


class CPNet(PointNetwork):
    Sizes, keeps_input = CPNetSizes, True

    def __init__(self, **sizes: Any) -> None:
        super().__init__(sizes)
        s = self.sizes
        self.encoder = (
            MultiEdgeEncoder(s)
            if s.encoder == "multi_edge"
            else MultiResolutionEncoder(s.inputs, s.pooled, s.norm)
        )
        self.trunk = nn.ModuleList(
            Dense(a, b, relu) for a, b in zip((self.encoder.width, *s.trunk), s.trunk, strict=False)
        )
        self.decoder = (
            PointExpandDecoder(s)
            if s.decoder == "point_expand"
            else FractalDecoder(s.trunk, s.root, s.features[-1])
        )

    def predict(self, scan: Scan) -> Prediction:
        """The stages are the root, the middle and the fine cloud of the missing part."""
        codes = [self.encoder(scan)]
        for layer in self.trunk:
            codes.append(layer(codes[-1]))
        stages = self.decoder(*codes[1:])
        return Prediction(stages[-1], stages)
