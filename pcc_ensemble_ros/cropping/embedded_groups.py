"""Groups truss pixels by the segmenter's embeddings alone, where it found no organ to go by."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from pcc_ensemble_ros.networks.segmenter import embed, pair_evidence
from pcc_ensemble_ros.ops.agglomerate import agglomerate

_NODE_SIZE = 0.014  # metres; pixels are grouped in voxels of this size, or larger if need be
_MOST_NODES = 600
_LEAST_GROWTH = 1.1  # of the voxels, while they are too many
_PAIR_REACH = 0.045  # metres
_LEAST_CLOSENESS = 1e-3
_LOWEST_LOG_ODDS = -5.0  # so that one sure pair cannot outvote many
_TRAINING_BIAS = math.log(2)  # pairs from different trusses count double in training


def _voxels(points: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's voxel and each voxel's count."""
    size = _NODE_SIZE
    while True:
        x, y, z = (points / size).floor().long().unbind(1)
        keys = (x << 40) + (y << 20) + z
        _, voxels, counts = keys.unique(return_inverse=True, return_counts=True)
        if len(counts) <= _MOST_NODES:
            return voxels, counts
        size *= max(_LEAST_GROWTH, (len(counts) / _MOST_NODES) ** 0.5)


def group_by_embedding(points: Tensor, offsets: Tensor) -> Tensor:
    """(N,) numbers from 0, with gaps, for (N, 3) points and their cells' offsets."""
    voxels, counts = _voxels(points)
    values = torch.cat([points, embed(points, offsets)], dim=1)
    nodes = values.new_zeros(len(counts), values.shape[1]).index_add_(0, voxels, values)
    nodes /= counts[:, None]
    positions, embeddings = nodes.tensor_split([3], dim=1)
    evidence, closeness = pair_evidence(positions, embeddings, _PAIR_REACH)
    weights = closeness * (closeness > _LEAST_CLOSENESS) * counts * counts[:, None]
    everyone = torch.arange(len(counts), device=points.device).expand_as(weights)
    evidence = (evidence + _TRAINING_BIAS).clamp_min(_LOWEST_LOG_ODDS)
    return agglomerate(everyone, evidence, weights)[voxels]
