"""Groups a frame's organs into trusses by what they hang on."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from pcc_ensemble_ros.networks.linker import A_FRUIT, KINDS, Links, Organs, graph_of
from pcc_ensemble_ros.networks.runner import Runner
from pcc_ensemble_ros.networks.segmenter import MAIN_STEM, PEDUNCLE, RACHIS
from pcc_ensemble_ros.ops.agglomerate import agglomerate

NO_TRUSS = -1
_SIZES_APART = 32  # organs; see `Graph.padded`
_LEAST_BELONGING = 0.15  # chance that an organ is part of any truss
_STALK_WEIGHT = 0.5  # of a link, for each of its ends that is no fruit
_SUREST = 4.0  # log-odds, so that one sure link cannot outvote many


class Plants(NamedTuple):
    """(N, ...) a frame's organs, as the linker reads them. In metres in the optical frame."""

    centres: Tensor
    radii: Tensor
    vectors: Tensor  # as in `Organs`
    is_fruit: Tensor
    kinds: Tensor  # (N, KINDS) chances
    trusses: Tensor  # numbered from 0 with gaps, or NO_TRUSS
    attachment: Tensor  # the mean chance of its links to its truss's fruit and rachis

    @property
    def on_main_stem(self) -> Tensor:
        return self.kinds[:, MAIN_STEM] > 0.5


def link_organs(organs: Organs, linker: Runner) -> Plants:
    count = len(organs.radii)
    seen = organs.centres, organs.radii, organs.vectors, organs.is_fruit
    if not count:
        return Plants(*seen, organs.radii.new_zeros(0, KINDS), organs.radii.long(), organs.radii)
    graph = graph_of(organs)
    links = Links(*linker(*graph.padded(_SIZES_APART)))
    together = links.together[-1, :count]
    kinds = links.kinds[:count].softmax(1)
    hanging = kinds[:, A_FRUIT] + kinds[:, RACHIS]
    belonging = hanging + kinds[:, PEDUNCLE]
    members = (belonging > _LEAST_BELONGING) & (kinds[:, MAIN_STEM] < 0.5)

    say = belonging * members * torch.where(organs.is_fruit, 1, _STALK_WEIGHT)
    weights = graph.real * say[:, None] * say[graph.neighbours]
    groups = agglomerate(graph.neighbours, together.clamp(-_SUREST, _SUREST), weights)
    within = graph.real * (groups[graph.neighbours] == groups[:, None]) * hanging[graph.neighbours]
    attachment = (within * together.sigmoid()).sum(1) / (within.sum(1) + 1e-3)
    return Plants(*seen, kinds, torch.where(members, groups, NO_TRUSS), attachment)
