"""The second step: reads each crop's fruit and stem, agreed among the trussnets and vetted."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.cropping.crops import Batch
from pcc_ensemble_ros.fruit.agreement import agree, left_over
from pcc_ensemble_ros.fruit.parts import Fruits, Proposals, Stem
from pcc_ensemble_ros.fruit.solids import Solids, agreed_solids
from pcc_ensemble_ros.fruit.vetting import Limits, vet_fruits, vet_stem
from pcc_ensemble_ros.fruit.votes import count_fruits, count_stem
from pcc_ensemble_ros.networks.observation import Observation
from pcc_ensemble_ros.networks.runner import Runner
from pcc_ensemble_ros.networks.trussnet import Votes
from pcc_ensemble_ros.ops.ellipsoids import stretch
from pcc_ensemble_ros.ops.nests import map_leaves


class Findings(NamedTuple):
    """What is reported of B crops' parts."""

    fruits: Fruits
    stretches: Tensor  # (B, fruits, 3, 3) that turn each fruit's sphere into its ellipsoid
    stem: Stem
    accepted: Tensor  # (B, fruits + nodes of stem)
    breaches: Tensor  # (B, fruits) each one's `Breach`
    left_over: Tensor  # (B,) sure fruits for which there was no slot
    rejected: Tensor  # (B,) the crop holds no truss


class Parts(NamedTuple):
    """The findings, and what to draw them from. Plain shapes have nothing to draw."""

    findings: Findings
    solids: Solids | None = None  # of the accepted parts
    proposals: Proposals | None = None


def propose(trussnets: Runner, observation: Observation, cell: float) -> tuple[Fruits, Stem]:
    """(B, M, ...) what each of M trussnets reads in each of B views."""
    votes = Votes(*trussnets(*observation.tensors()))
    crops = len(observation.distance)
    members = len(votes.logits) // crops
    distance = observation.distance.repeat_interleave(members)
    stride = round(cell * observation.view.mask.shape[2] / 2)  # the view is 2 wide
    on_crop = F.avg_pool2d(observation.view.mask, stride).flatten(1).repeat_interleave(members, 0)
    proposed = count_fruits(votes, distance, on_crop, cell), count_stem(votes, distance)
    return map_leaves(lambda rows: rows.unflatten(0, (crops, -1)), proposed)


@dataclass(frozen=True)
class TrussReader:
    trussnets: Runner
    limits: Limits

    def __call__(self, batch: Batch) -> Parts:
        assert isinstance(batch.evidence, Observation)
        cell = self.limits.profile.cell
        agreement = agree(*propose(self.trussnets, batch.evidence, cell), cell)
        solids = agreed_solids(agreement, cell)
        accepted_fruits, breaches = vet_fruits(agreement.fruits, solids, batch, self.limits)
        accepted = torch.cat([accepted_fruits, vet_stem(agreement.stem, cell)], dim=1)
        findings = Findings(
            fruits=agreement.fruits,
            stretches=stretch(agreement.fruits.shapes),
            stem=agreement.stem,
            accepted=accepted,
            breaches=breaches,
            left_over=left_over(agreement.proposals),
            rejected=~accepted_fruits.any(1),
        )
        return Parts(findings, solids.only(accepted), agreement.proposals)


def read_nothing(batch: Batch) -> Parts:
    """The reader of plain shapes, which have no parts and are never rejected."""
    zeros = batch.measured.new_zeros
    crops = len(batch.measured)
    values = zeros(crops, 0)
    vectors = zeros(crops, 0, 3)
    return Parts(
        Findings(
            fruits=Fruits(vectors, values, zeros(crops, 0, 5), *[values] * 5),
            stretches=zeros(crops, 0, 3, 3),
            stem=Stem(vectors, vectors, *[values] * 6),
            accepted=values.bool(),
            breaches=values.long(),
            left_over=zeros(crops),
            rejected=zeros(crops).bool(),
        )
    )
