"""The longest branch of a few points' minimum spanning tree."""

from __future__ import annotations

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def longest_branch(gaps: np.ndarray, root: int, longest_gap: float) -> np.ndarray:
    """Indices from `root` to the point farthest from it along the tree, given (N, N) distances."""
    count = len(gaps)
    parents, lengths = np.full(count, root), np.zeros(count)
    nearest, joined, tip = gaps[root].copy(), np.arange(count) == root, root
    for _ in range(count - 1):
        node = np.where(joined, np.inf, nearest).argmin()
        if nearest[node] >= longest_gap:
            break
        joined[node], lengths[node] = True, lengths[parents[node]] + nearest[node]
        tip = int(node) if lengths[node] > lengths[tip] else tip
        for other in range(count):
            if not joined[other] and gaps[node, other] < nearest[other]:
                nearest[other], parents[other] = gaps[node, other], node
    path = [tip]
    while path[-1] != root:
        path.append(parents[path[-1]])
    return np.array(path[::-1])
