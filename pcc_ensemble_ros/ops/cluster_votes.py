"""Greedy clustering of votes for the centres of spheres."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numba import njit
from torch import Tensor

from pcc_ensemble_ros.ops.backend import MOST_HELD, backend, triton_kernels


def cluster_votes(
    centres: Tensor, reaches: Tensor, z_weights: Tensor, priorities: Tensor, most: int
) -> Tensor:
    """(B, V) cluster of each vote, or `most` for a vote left over.

    The free vote of highest priority claims all free votes within its reach, `most` times over.
    Their distance along z counts by the lesser of the two's `z_weights`, as depth is the less
    certain. `centres` is (B, V, 3), the others (B, V). Votes of priority 0 never join.
    """
    votes = centres, reaches, z_weights, priorities
    if backend(centres) == "triton" and centres.shape[1] <= MOST_HELD:
        return triton_kernels().cluster_votes(*votes, most)
    if backend(centres) != "cpu":
        return cluster_votes_plain(*votes, most)
    return torch.from_numpy(_cluster(*(each.contiguous().numpy() for each in votes), most))


def pool_votes(values: Tensor, weights: Tensor, clusters: Tensor, most: int) -> Tensor:
    """(B, most, C) weighted sums of (B, V, C) values over each cluster."""
    if backend(values) == "cpu":
        arrays = (t.contiguous().numpy() for t in (values, weights.to(values.dtype), clusters))
        return torch.from_numpy(_pool(*arrays, most))
    sums = values.new_zeros(len(values) * (most + 1), values.shape[-1])
    rows = clusters + torch.arange(len(values), device=values.device)[:, None] * (most + 1)
    sums.index_add_(0, rows.flatten(), (values * weights[..., None]).flatten(0, 1))
    return sums.view(len(values), most + 1, -1)[:, :most]


def average_votes(
    values: Tensor, weights: Tensor, clusters: Tensor, most: int
) -> tuple[Tensor, Tensor]:
    """Each cluster's weighted mean (B, most, C), 0 if it is empty, and total weight (B, most)."""
    sums = pool_votes(F.pad(values, (0, 1), value=1), weights, clusters, most)
    return sums[..., :-1] / sums[..., -1:].clamp_min(1e-9), sums[..., -1]


def average_columns(
    columns: Sequence[Tensor], weights: Tensor, clusters: Tensor, most: int
) -> tuple[list[Tensor], Tensor]:
    """`average_votes` of several (B, V) or (B, V, C) columns at once."""
    means, total = average_votes(torch.dstack(list(columns)), weights, clusters, most)
    widths = [column.shape[2:].numel() for column in columns]
    pairs = zip(means.split(widths, dim=-1), columns, strict=True)
    return [mean if column.ndim == 3 else mean[..., 0] for mean, column in pairs], total


def cluster_votes_plain(
    centres: Tensor, reaches: Tensor, z_weights: Tensor, priorities: Tensor, most: int
) -> Tensor:
    clusters = torch.full_like(priorities, most, dtype=torch.int64)
    batch = torch.arange(len(centres), device=centres.device)
    for cluster in range(most):
        seed = priorities.argmax(1)
        x, y, z = (centres - centres[batch, seed, None]).unbind(-1)
        z = z * z_weights.minimum(z_weights[batch, seed, None])
        distances = x * x + y * y + z * z
        claimed = (priorities > 0) & (distances <= reaches[batch, seed, None] ** 2)
        clusters = torch.where(claimed, cluster, clusters)
        priorities = priorities * ~claimed
    return clusters


@njit(cache=True, nogil=True)
def _cluster(
    centres: np.ndarray,
    reaches: np.ndarray,
    z_weights: np.ndarray,
    priorities: np.ndarray,
    most: int,
) -> np.ndarray:
    clusters = np.full(priorities.shape, most, np.int64)
    for b in range(len(centres)):
        free = np.flatnonzero(priorities[b] > 0)
        for cluster in range(most):
            if len(free) == 0:
                break
            seed = free[priorities[b][free].argmax()]
            left = 0
            for vote in free:
                x = centres[b, vote, 0] - centres[b, seed, 0]
                y = centres[b, vote, 1] - centres[b, seed, 1]
                z = centres[b, vote, 2] - centres[b, seed, 2]
                z *= min(z_weights[b, vote], z_weights[b, seed])
                if x * x + y * y + z * z <= reaches[b, seed] ** 2:
                    clusters[b, vote] = cluster
                else:
                    free[left] = vote
                    left += 1
            free = free[:left]
    return clusters


@njit(cache=True, nogil=True)
def _pool(values: np.ndarray, weights: np.ndarray, clusters: np.ndarray, most: int) -> np.ndarray:
    sums = np.zeros((len(values), most, values.shape[2]), values.dtype)
    for b in range(len(values)):
        for vote in range(values.shape[1]):
            if clusters[b, vote] < most:
                for c in range(values.shape[2]):
                    sums[b, clusters[b, vote], c] += weights[b, vote] * values[b, vote, c]
    return sums
