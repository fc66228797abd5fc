"""Batches and losses for the linker."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from scipy.spatial.transform import Rotation
from torch import Tensor, nn

from pcc_ensemble_ros.networks.linker import NOTHING, Graph, Organs, graph_of

from ..images.organ_records import ORGAN_RECORD
from ..images.records import Batch, Records
from ..recipe import Recipe
from .batches import Batches
from .task import LayersTask

LOSS_WEIGHTS = {"links": 4.0, "early_links": 1.0, "kinds": 1.0}
_STALK_WEIGHT = 0.5  # of a pair, for each of its ends that is no fruit
_USUAL_DEPTH = 0.6  # metres; organs beyond it count less
_USUAL_PAIRS = 600  # the sum of a scene's weights, by which losses stay near 1
_USUAL_ORGANS = 80
_SIZES_APART = 256  # organs; see `Graph.padded`

# How a scene is varied.
_TURN = 0.12  # radians about each axis
_ZOOM = 0.1
_LOST = 0.1  # at most this share of its organs
_TINT = 0.08


def _varied(rng: np.random.Generator, organs: Organs) -> Organs:
    mirror = np.diag([rng.choice([-1, 1]), 1, 1])
    turn = Rotation.from_rotvec(rng.normal(size=3) * _TURN * [0.5, 0.5, 1]).as_matrix() @ mirror
    matrix = organs.centres.new_tensor(turn.T)
    zoom = float(np.exp(rng.normal() * _ZOOM))
    tint = organs.colours.new_tensor(np.exp(rng.normal(size=3) * _TINT + rng.normal() * _TINT))
    centres = organs.centres @ matrix * zoom
    centres[:, 2].clamp_(min=0.05)
    return organs._replace(
        centres=centres,
        radii=organs.radii * zoom,
        vectors=organs.vectors @ matrix * zoom,
        colours=organs.colours * tint,
    )


def _sample(rng: np.random.Generator, record: np.void) -> tuple[Graph, dict[str, Tensor]]:
    """A scene's graph, and its targets with their weights."""
    count = record["count"]
    kept = np.flatnonzero(rng.random(count) > rng.uniform(-_LOST, _LOST))
    kept = kept if len(kept) > 1 else np.arange(count)
    organs = _varied(rng, Organs.unpacked(torch.from_numpy(record["organs"][kept])))
    kinds, trusses = (torch.from_numpy(record[name][kept]).long() for name in ("kinds", "trusses"))
    graph = graph_of(organs)

    nearness = (_USUAL_DEPTH / organs.centres[:, 2]).clamp_max(1).square()
    known = organs.is_fruit if record["fruit_only"] else torch.ones_like(organs.is_fruit)
    ends = torch.where(organs.is_fruit, 1, _STALK_WEIGHT) * (kinds != NOTHING)
    ends *= not record["fruit_only"]
    has_truss = (trusses[:, None] + trusses[graph.neighbours]) > 0
    return graph, {
        "kinds": kinds,
        "kind_weights": nearness * known,
        "together": (trusses[:, None] == trusses[graph.neighbours]).float() * has_truss,
        "pair_weights": (nearness * ends)[:, None]
        * ends[graph.neighbours]
        * graph.real
        * has_truss,
    }


def _joined(graphs: list[Graph]) -> Graph:
    firsts = np.cumsum([0] + [len(graph.organs) for graph in graphs]).tolist()
    moved = [g._replace(neighbours=g.neighbours + i) for g, i in zip(graphs, firsts, strict=False)]
    return Graph(*map(torch.cat, zip(*moved, strict=True)))


class LinkerTask(LayersTask):
    normalisation = "metres"

    def __init__(self, recipe: Recipe, data: Path, device: torch.device) -> None:
        super().__init__(recipe, device)
        self._records = Records(data, "organs", ORGAN_RECORD, recipe.bag)
        self.samples = len(self._records)
        self.batches = Batches(self.batch, device)

    def batch(self, step: int) -> Batch:
        rng = self.randomness(step)
        samples = [_sample(rng, record) for record in self._records.draw(rng, self.recipe.batch)]
        graphs, targets = zip(*samples, strict=True)
        true = {name: torch.cat([each[name] for each in targets]) for name in targets[0]}
        return true | _joined(list(graphs)).padded(_SIZES_APART)._asdict()

    def losses(self, network: nn.Module, step: int) -> dict[str, Tensor]:
        true = self.batches(step)
        links = network(*(true[name] for name in Graph._fields))

        count = len(true["kinds"])
        logits = links.together[:, :count]
        by_round = F.binary_cross_entropy_with_logits(
            logits, true["together"].expand_as(logits), true["pair_weights"], reduction="none"
        ).sum((1, 2))
        misnamed = F.cross_entropy(links.kinds[:count], true["kinds"], reduction="none")
        losses = {
            "links": by_round[-1] / _USUAL_PAIRS,
            "early_links": by_round.mean() / _USUAL_PAIRS,
            "kinds": misnamed @ true["kind_weights"] / _USUAL_ORGANS,
        }
        return {
            name: LOSS_WEIGHTS[name] * loss / self.recipe.batch for name, loss in losses.items()
        }
