"""PoinTr (Yu et al., 2021): a transformer from proxies of the input to patches of the rest."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.networks.edge_conv import EdgeConv
from pcc_ensemble_ros.networks.layers import MLP, Dense, leaky, square_grid
from pcc_ensemble_ros.networks.point_network import PointNetwork, PointSizes, Prediction
from pcc_ensemble_ros.networks.scan import Scan
from pcc_ensemble_ros.ops.neighbours import neighbours
from pcc_ensemble_ros.schema import setting

_PROXY_NEIGHBOURS, _TOKEN_NEIGHBOURS = 16, 8
_BRANCH_GAIN = 0.4  # at the paper's width, this is its deviation of 0.02


@dataclass(frozen=True)
class PoinTrSizes(PointSizes):
    levels: tuple[int, int] = setting((512, 128), "Points after each sampling.", low=1)
    edges: tuple[int, int, int, int] = setting((32, 64, 64, 128), "Edge layers.", low=4)
    width: int = setting(384, "Of a token.", low=1)
    heads: int = setting(6, "Of attention.", low=1)
    depths: tuple[int, int] = setting((6, 8), "Encoder and decoder blocks.", low=1)
    code: int = setting(1024, "Width of the global features.", low=1)
    queries: int = setting(224, "Patches.", low=1)
    patch: int = setting(3, "Side of a patch.", low=1)
    fold: tuple[int, ...] = setting((256, 128), "Each folding's hidden layers.", low=1)

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise InputError("'sizes.width' must be a multiple of 'sizes.heads'")


class Attention(nn.Module):
    """With `geometric`, an edge convolution over spatial neighbours runs beside it."""

    def __init__(self, sizes: PoinTrSizes, geometric: bool) -> None:
        super().__init__()
        self.heads, width = sizes.heads, sizes.width
        self.query, self.key, self.value = (
            Dense(width, width, bias=False, gain=_BRANCH_GAIN) for _ in range(3)
        )
        self.leave = Dense(width, width, gain=_BRANCH_GAIN)
        self.edges = EdgeConv(width, width, "none") if geometric else None
        self.merge = Dense((width, width), width, gain=_BRANCH_GAIN) if geometric else None

    def forward(self, x: Tensor, memory: Tensor, graph: Tensor) -> Tensor:
        query, key, value = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (self.query(x), self.key(memory), self.value(memory))
        )
        if x.is_cpu:  # where the fused kernel is several times slower at these sizes
            out = (query * query.shape[-1] ** -0.5 @ key.mT).softmax(-1) @ value
        else:
            out = F.scaled_dot_product_attention(query, key, value)
        out = self.leave(out.transpose(1, 2).flatten(2))
        return self.merge(out, self.edges(memory, x, graph)) if self.merge and self.edges else out


class Block(nn.Module):
    def __init__(self, sizes: PoinTrSizes, geometric: bool, decoding: bool) -> None:
        super().__init__()
        width = sizes.width
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(4 if decoding else 2))
        self.own = Attention(sizes, geometric)
        self.cross = Attention(sizes, geometric) if decoding else None
        self.feed = MLP(width, 2 * width, width, activation=F.gelu, gain=_BRANCH_GAIN)

    def forward(
        self, x: Tensor, graph: Tensor, memory: Tensor | None = None, links: Tensor | None = None
    ) -> Tensor:
        def normal(index: int, tokens: Tensor | None) -> Tensor:
            return self.norms[index](tokens).to(self.own.query.precision)

        tokens = normal(0, x)
        x = x + self.own(tokens, tokens, graph)
        if self.cross:
            x = x + self.cross(normal(2, x), normal(3, memory), links)
        return x + self.feed(normal(1, x))


class Proxies(nn.Module):
    def __init__(self, sizes: PoinTrSizes) -> None:
        super().__init__()
        self.inputs, (middle, last) = sizes.inputs, sizes.levels
        self.counts = sizes.inputs, middle, middle, last
        self.lift = Dense(3, 8, exact=True)
        self.edges = nn.ModuleList(
            EdgeConv(a, b, "group" if sizes.norm else "none", exact=a == 8)
            for a, b in zip((8, *sizes.edges), sizes.edges, strict=False)
        )
        self.token = MLP(
            sizes.edges[-1], sizes.width, sizes.width, activation=leaky, norm=sizes.norm
        )

    def forward(self, scan: Scan) -> Tensor:
        x = self.lift(scan.points(self.inputs))
        for edges, count in zip(self.edges, self.counts, strict=True):
            x = edges(x, x[:, :count], scan.neighbours(count, x.shape[1], _PROXY_NEIGHBOURS))
        return self.token(x)


class PoinTr(PointNetwork):
    Sizes, keeps_input = PoinTrSizes, True

    def __init__(self, **sizes: Any) -> None:
        super().__init__(sizes)
        s = self.sizes
        self.proxies = Proxies(s)
        self.position = MLP(3, 128, s.width, activation=leaky, norm=s.norm)
        self.encoder = nn.ModuleList(Block(s, i == 0, False) for i in range(s.depths[0]))
        self.decoder = nn.ModuleList(Block(s, i == 0, True) for i in range(s.depths[1]))
        self.encoded, self.decoded = (
            MLP(s.width, s.code, s.code, activation=leaky, norm=s.norm, gain=0.2) for _ in range(2)
        )
        self.centres = MLP(s.code, s.code, 3 * s.queries, gain=0.2, exact=True)
        self.queries = MLP((s.code, 3), s.code, s.code, s.width, activation=leaky)
        self.reduce = Dense((s.code, s.width, 3), s.width)
        self.first = MLP((2, s.width), *s.fold, 3, norm=s.norm)
        self.second = MLP((3, s.width), *s.fold, 3, norm=s.norm, gain=0.3)

    def predict(self, scan: Scan) -> Prediction:
        s, count = self.sizes, self.sizes.levels[-1]
        memory, proxies = self.proxies(scan).float(), scan.points(count)
        position, graph = self.position(proxies), scan.neighbours(count, count, _TOKEN_NEIGHBOURS)
        for block in self.encoder:
            memory = block(memory + position, graph)
        code = self.encoded.pooled(memory)
        centres = self.centres(code).view(len(code), -1, 3)

        x = self.queries(code, centres).float()
        graph, links = (neighbours(centres, at, _TOKEN_NEIGHBOURS) for at in (centres, proxies))
        for block in self.decoder:
            x = block(x, graph, memory, links)
        features = self.reduce(self.decoded.pooled(x), x, centres)[:, :, None]
        folded = self.first(square_grid(s.patch, 1, x.device)[None, None], features)
        patches = centres[:, :, None] + self.second(folded, features)
        coarse = torch.cat([centres, scan.points(s.queries)], dim=1)
        return Prediction(patches.flatten(1, 2), (coarse,))
