"""Says which fruits and pieces of stalk hang together, by passing messages between neighbours."""

from __future__ import annotations

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcc_ensemble_ros.networks.layers import Dense, relu
from pcc_ensemble_ros.networks.segmenter import EMBEDDING_WIDTH, STALK_KINDS

# An organ is one of the segmenter's STALK_KINDS, or one of these.
A_FRUIT, NOTHING = len(STALK_KINDS), len(STALK_KINDS) + 1
KINDS = len(STALK_KINDS) + 2

_NEAREST_FRUITS = 14
_NEAREST_STALKS = 10
_REACH = 0.2  # metres, beyond which two organs are no neighbours
_ORGAN_FEATURES = 20
_PAIR_FEATURES = 32

# These put the features near 1.
_COARSE = 0.06  # metres
_FINE = 0.02
_TYPICAL_RADIUS = 0.008
_TYPICAL_ERROR = 0.003
_TYPICAL_DEPTH = 0.5
_BLACK = 0.05  # added to a colour before its logarithm


class Organs(NamedTuple):
    """(N, ...) the fruits and pieces of stalk in a frame, in metres in the optical frame."""

    centres: Tensor
    radii: Tensor
    vectors: Tensor  # from a fruit to its joint on the rachis; along a stalk to the root, unit
    errors: Tensor  # expected distance from the true centre
    chances: Tensor  # (N, 4) of each stalk kind, and of a fruit; 0 for the other layer's
    support: Tensor  # votes over the outline's cells for a fruit; their number for a stalk
    colours: Tensor
    ripeness: Tensor
    embeddings: Tensor

    @property
    def is_fruit(self) -> Tensor:
        return self.chances[:, A_FRUIT] > 0

    def take(self, chosen: Tensor) -> Organs:
        return Organs(*(column[chosen] for column in self))

    def packed(self) -> Tensor:
        """(N, sum(ORGAN_WIDTHS))"""
        return torch.column_stack(self)

    @classmethod
    def unpacked(cls, table: Tensor) -> Organs:
        return cls(*(column.squeeze(1) for column in table.split(ORGAN_WIDTHS, dim=1)))


ORGAN_WIDTHS = 3, 1, 3, 1, KINDS - 1, 1, 3, 1, EMBEDDING_WIDTH


class Graph(NamedTuple):
    """N organs, each with K neighbours."""

    organs: Tensor  # (N, features)
    pairs: Tensor  # (N, K, features)
    neighbours: Tensor  # (N, K)
    real: Tensor  # (N, K) 1, or 0 where an organ has too few neighbours

    def padded(self, multiple: int) -> Graph:
        """With lone organs added. Few distinct sizes spare the layers being prepared anew."""
        added = -len(self.organs) % multiple
        return Graph(*(torch.cat([each, each.new_zeros(added, *each.shape[1:])]) for each in self))


class Links(NamedTuple):
    together: Tensor  # (rounds, N, K) log-odds that neighbours share a truss; the last is the best
    kinds: Tensor  # (N, KINDS) logits


def _neighbours(organs: Organs) -> tuple[Tensor, Tensor]:
    gaps = torch.cdist(organs.centres, organs.centres).fill_diagonal_(_REACH)
    found = []
    for among, count in (organs.is_fruit, _NEAREST_FRUITS), (~organs.is_fruit, _NEAREST_STALKS):
        candidates = F.pad(torch.where(among, gaps, _REACH), (0, count), value=_REACH)
        found.append(candidates.topk(count, largest=False, sorted=False))
    real = torch.cat([each.values for each in found], dim=1) < _REACH
    return torch.cat([each.indices for each in found], dim=1) * real, real.float()


def graph_of(organs: Organs) -> Graph:
    is_fruit = organs.is_fruit[:, None]
    to_joints = organs.vectors * is_fruit
    headings = F.normalize(organs.vectors, dim=1)
    log_colours = (organs.colours + _BLACK).log()
    brightness = log_colours.mean(1, keepdim=True)
    # Differences between the organs of one frame hardly depend on its light.
    looks = torch.column_stack(
        [
            3 * (log_colours - brightness),
            2 * brightness,
            4 * organs.ripeness * organs.is_fruit,
            3 * (organs.radii / _TYPICAL_RADIUS).log(),
        ]
    )
    depths = organs.centres[:, 2:]
    own = [
        2 * organs.chances,
        organs.support.log1p(),
        (organs.errors / _TYPICAL_ERROR).log(),
        looks / 2,
        headings,
        to_joints.norm(dim=1) / _FINE,
        organs.centres[:, :2] / depths,
        (depths / _TYPICAL_DEPTH).log(),
        is_fruit.float(),
    ]

    neighbours, real = _neighbours(organs)

    def beside(column: Tensor) -> Tensor:
        return column.index_select(0, neighbours.flatten()).unflatten(0, neighbours.shape)

    def change(column: Tensor) -> Tensor:
        return beside(column) - column[:, None]

    def length(vectors: Tensor) -> Tensor:
        return vectors.norm(dim=-1, keepdim=True)

    steps = change(organs.centres)
    gaps = length(steps)
    bearings = steps / (gaps + 1e-6)
    joint_steps = change(organs.centres + to_joints)
    unlike = change(looks)
    embedded_gaps = length(change(organs.embeddings))
    between = [
        steps / _COARSE,
        bearings,
        gaps / _COARSE,
        F.softsign((gaps - beside(organs.radii)[..., None] - organs.radii[:, None, None]) / _FINE),
        2 * F.softsign(joint_steps / _FINE),
        length(joint_steps) / _COARSE,
        (bearings * headings[:, None]).sum(-1, keepdim=True),
        (bearings * beside(headings)).sum(-1, keepdim=True),
        (headings[:, None] * beside(headings)).sum(-1, keepdim=True),
        2 * F.softsign(unlike),
        2 * F.softsign(unlike).abs(),
        length(unlike[..., :3]).log1p(),
        embedded_gaps.clamp_max(4) - 1,
        (-embedded_gaps).exp() * 3,
        (steps * F.normalize(organs.centres, dim=1)[:, None]).sum(-1, keepdim=True).abs() / _COARSE,
        beside(is_fruit.float()),
    ]
    return Graph(torch.column_stack(own), torch.cat(between, dim=-1), neighbours, real)


class Round(nn.Module):
    """Each pair hears from its two organs, and each organ from the pairs that seem linked."""

    def __init__(self, width: int, pair_width: int) -> None:
        super().__init__()
        self.ends = Dense(width, 3 * pair_width, gain=0.5)
        self.widen = Dense(pair_width, pair_width, bias=False)
        self.update_pair = Dense(pair_width, pair_width, gain=0.5)
        self.link = Dense(pair_width, 4, gain=0.3)
        self.hear = Dense([width, 4 * (pair_width + 1)], width, relu)
        self.update = Dense(width, width, gain=0.5)

    def forward(self, organs: Tensor, pairs: Tensor, graph: Graph) -> tuple[Tensor, Tensor, Tensor]:
        normalised = F.layer_norm(organs, organs.shape[1:])
        width = pairs.shape[-1]
        own, offered = self.ends(normalised).split([width, 2 * width], dim=1)
        heard = offered.index_select(0, graph.neighbours.flatten()).view(*pairs.shape[:2], -1)
        other, message = heard.split(width, dim=-1)
        pairs = pairs + self.update_pair((self.widen(pairs) + own[:, None] + other).relu())

        # The first gate is the chance of a link; the others listen for what they learn to.
        logits = self.link(pairs)
        gates = (logits.sigmoid() * graph.real[..., None].to(logits.dtype)).mT
        totals = gates.sum(-1, keepdim=True)
        means = gates @ (pairs + message) / (totals + 0.5)
        summary = torch.cat([means, totals.log1p()], dim=-1).flatten(1)
        organs = organs + self.update(self.hear(normalised, summary))
        return organs, pairs, logits[..., 0].float()


class Linker(nn.Module):
    def __init__(self, width: int = 96, pair_width: int = 48, rounds: int = 5) -> None:
        super().__init__()
        self.read_organ = nn.Sequential(Dense(_ORGAN_FEATURES, width, relu), Dense(width, width))
        self.read_pair = Dense(_PAIR_FEATURES, pair_width, relu)
        self.rounds = nn.ModuleList(Round(width, pair_width) for _ in range(rounds))
        self.name = Dense(width, KINDS, gain=0.3)

    def forward(self, organs: Tensor, pairs: Tensor, neighbours: Tensor, real: Tensor) -> Links:
        """From the fields of a `Graph`."""
        graph = Graph(organs, pairs, neighbours, real)
        organs = self.read_organ(organs)
        pairs = self.read_pair(pairs)
        together = []
        for step in self.rounds:
            organs, pairs, logits = step(organs, pairs, graph)
            together.append(logits)
        kinds = self.name(F.layer_norm(organs, organs.shape[1:])).float()
        return Links(torch.stack(together), kinds)
