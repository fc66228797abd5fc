"""Groups nodes by the evidence for and against each pair belonging together."""

from __future__ import annotations

import torch
from torch import Tensor


def agglomerate(evidence: Tensor, weights: Tensor) -> Tensor:
    """(N,) group of each node, numbered from 0, given symmetric (N, N) log-odds and pair weights.

    In each round every group joins the heavier group with the best weighted mean evidence, if
    that is positive. Joining only heavier groups keeps a doubtful scrap from bridging two wholes.
    """
    groups = torch.arange(len(evidence), device=evidence.device)
    tables = torch.stack([evidence * weights, weights])
    while True:
        count = tables.shape[1]
        own = torch.arange(count, device=evidence.device)
        rank = tables[1].diagonal().argsort(stable=True).argsort()
        means = tables[0] / tables[1].clamp_min(1e-12)
        best, partner = (means * (rank[None] > rank[:, None])).max(1)
        partner = torch.where(best > 0, partner, own)
        for _ in range(count.bit_length()):
            partner = partner[partner]
        roots, merged = partner.unique(return_inverse=True)
        if len(roots) == count:
            return groups
        groups = merged[groups]
        for _ in range(2):
            rows = tables.new_zeros(2, len(roots), tables.shape[2]).index_add_(1, merged, tables)
            tables = rows.transpose(1, 2).contiguous()
