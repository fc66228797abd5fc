"""The fruits and stem on which the members agree, and how far they disagree."""

from __future__ import annotations

from typing import NamedTuple, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.fruit.solids import STEM_BAND, Solids
from pcc_ensemble_ros.networks.interface import ACCEPTED, AXIS_WEIGHTS, Completion, Fruits, Stem
from pcc_ensemble_ros.networks.trussnet import CELL
from pcc_ensemble_ros.ops.backend import constant
from pcc_ensemble_ros.ops.cluster_votes import average_votes, cluster_votes

FRUIT_SLOTS, STEM_SLOTS = 48, 96
_PIECES_A_NODE = 3.0  # that one member gives for a stretch of stem as long as a node
Parts = TypeVar("Parts", Fruits, Stem)


class Agreement(NamedTuple):
    """A row for each crop. An `error` here includes the members' disagreement."""

    fruits: Fruits
    stem: Stem
    points: Tensor  # (B, members * P, 3), as the members gave them
    parts: Tensor  # (B, members * P) agreed fruit, or FRUIT_SLOTS + node of stem, or -1
    pieces: Stem  # (B, members * S) all members' stem; a confidence is its share of the whole
    nodes: Tensor  # (B, members * S) each piece's part


def _merge(parts: Parts, reaches: Tensor, slots: int, members: int) -> tuple[Parts, Tensor]:
    """Average the members' matching parts. Also returns where each went, `slots` for nowhere."""
    pooled: list[Tensor] = [
        value.reshape(len(value) // members, members * value.shape[1], -1) for value in parts
    ]
    centres, confidence = pooled[0], pooled[-1][..., 0]
    priority = confidence * (confidence > 0.1)
    flattened = centres * constant(AXIS_WEIGHTS, centres.device)
    clusters = cluster_votes(flattened, reaches.reshape_as(priority), priority, slots)
    values = torch.dstack([*pooled, centres.square().sum(-1)])
    means, total = average_votes(values, confidence, clusters, slots)
    widths = [value.shape[-1] for value in pooled]
    merged = type(parts)(*(mean.squeeze(-1) for mean in means[..., :-1].split(widths, dim=-1)))
    variance = (means[..., -1] - merged.centres.square().sum(-1)).clamp_min(0)
    error = (merged.error**2 + variance).sqrt()
    return merged._replace(error=error, confidence=total / members), clusters


def agree(completion: Completion, members: int) -> Agreement:
    fruits, to_fruit = _merge(
        completion.fruits, 0.6 * completion.fruits.radii, FRUIT_SLOTS, members
    )
    reaches = torch.full_like(completion.stem.radii, 1.3 * CELL)
    stem, to_node = _merge(completion.stem, reaches, STEM_SLOTS, members)
    fruits = fruits._replace(confidence=fruits.confidence.clamp_max(1))
    stem = stem._replace(
        directions=F.normalize(stem.directions, dim=-1),
        confidence=(stem.confidence * (2 * ACCEPTED / _PIECES_A_NODE)).clamp_max(1),
    )
    rows = len(completion.parts)
    to_fruit = torch.where(to_fruit < FRUIT_SLOTS, to_fruit, -1)
    to_node = torch.where(to_node < STEM_SLOTS, to_node + FRUIT_SLOTS, -1)
    table = F.pad(
        torch.cat([to_fruit.view(rows, -1), to_node.view(rows, -1)], dim=1), (1, 0), value=-1
    )

    def by_crop(values: Tensor) -> Tensor:
        return values.unflatten(0, (-1, members)).flatten(1, 2)

    pieces = Stem(*map(by_crop, completion.stem))
    pieces = pieces._replace(confidence=(pieces.confidence >= ACCEPTED) / members)
    parts = by_crop(table.gather(1, completion.parts + 1))
    return Agreement(fruits, stem, by_crop(completion.points), parts, pieces, to_node)


class Redrawing:
    """Draws even points on the agreed parts, in place of the members' own.

    The stem is drawn from the members' pieces, as its nodes are too coarse for a pedicel.
    """

    def __init__(self, agreement: Agreement) -> None:
        self.agreement, self._solids = agreement, Solids.of(agreement.fruits, agreement.pieces)
        slots = torch.arange(FRUIT_SLOTS, device=agreement.nodes.device).expand(
            len(agreement.nodes), -1
        )
        self._parts = F.pad(torch.cat([slots, agreement.nodes], dim=1), (1, 0), value=-1)
        self._shares = F.pad(agreement.pieces.confidence / STEM_BAND, (FRUIT_SLOTS, 0), value=1)

    def __call__(self, stands: Tensor, count: int) -> Agreement:
        shares = self._shares * F.pad(stands, (1, 0)).gather(1, self._parts[:, 1:] + 1)
        points, solids = self._solids.draw(shares, torch.full_like(shares[:, 0], 0.5), count)
        return self.agreement._replace(points=points, parts=self._parts.gather(1, solids + 1))
