"""Groups nodes by the evidence for and against each pair belonging together."""

from __future__ import annotations

import numpy as np
import torch
from numba import njit
from torch import Tensor


def agglomerate(neighbours: Tensor, evidence: Tensor, weights: Tensor) -> Tensor:
    """(N,) group of each node, given (N, K) neighbours, and the log-odds and weight of each pair.

    The two groups with the best weighted mean evidence join, for as long as that is positive.
    A group is numbered by one of its nodes. Each step needs the last, so this runs on the CPU.
    """
    arrays = (each.contiguous().cpu().numpy() for each in (neighbours, evidence, weights))
    return torch.from_numpy(_agglomerate(*arrays)).to(neighbours.device)


@njit(inline="always")
def _best_partner(sums: np.ndarray, totals: np.ndarray) -> tuple[int, float]:
    partner = 0
    best = 0.0
    for other in range(len(sums)):
        if sums[other] > best * totals[other]:
            partner = other
            best = sums[other] / totals[other]
    return partner, best


@njit(cache=True, nogil=True)
def _agglomerate(neighbours: np.ndarray, evidence: np.ndarray, weights: np.ndarray) -> np.ndarray:
    count = len(neighbours)
    sums = np.zeros((count, count), np.float32)
    totals = np.zeros((count, count), np.float32)
    for node in range(count):
        for slot, other in enumerate(neighbours[node]):
            if other != node:
                for row, column in (node, other), (other, node):
                    sums[row, column] += evidence[node, slot] * weights[node, slot]
                    totals[row, column] += weights[node, slot]
    partners = np.zeros(count, np.int64)
    means = np.zeros(count)
    for node in range(count):
        partners[node], means[node] = _best_partner(sums[node], totals[node])

    groups = np.arange(count)
    while count and means.max() > 0:
        kept = means.argmax()
        joining = partners[kept]
        groups[groups == joining] = kept
        for table in sums, totals:
            table[kept] += table[joining]
            table[kept, kept] = 0
            table[:, kept] = table[kept].copy()
            table[joining] = 0
            table[:, joining] = 0
        # A mean of two is no better than both, so no other node's best partner changes.
        for node in range(count):
            if node == joining or (means[node] > 0 and partners[node] in (kept, joining)):
                partners[node], means[node] = _best_partner(sums[node], totals[node])
    return groups
