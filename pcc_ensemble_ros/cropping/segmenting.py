"""Finds trusses in a cluttered scene with the segmenter."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pcc_ensemble_ros.networks.profile import STRIDES, Profile
from pcc_ensemble_ros.networks.runner import Runner
from pcc_ensemble_ros.networks.segmenter import Segmentation, embed, pair_evidence
from pcc_ensemble_ros.ops.agglomerate import agglomerate
from pcc_ensemble_ros.ops.label_points import UNLABELLED, label_points
from pcc_ensemble_ros.ops.rasterize import Raster, rasterize
from pcc_ensemble_ros.ops.ray_density import (
    BINS_PER_TANGENT,
    WIDEST_TANGENT,
    ray_counts,
    ray_spacings,
)

_LEAST_FILLED = 0.1  # of a typical bin of rays; a few stray rays must not stretch the image
_NODE_SIZE = 0.014  # metres; pixels are grouped in voxels of this size, or larger if need be
_MOST_NODES = 600
_LEAST_GROWTH = 1.1  # of the voxels, while they are too many
_LEAST_FRUIT_AREA = 1e-4  # square metres, a third of a small cherry tomato's outline
_DEPTH_TOLERANCE = 0.02  # metres from its pixel's depth, within which a point takes its label
_PAIR_REACH = 0.045  # metres
_LOWEST_LOG_ODDS = -5.0  # so that one sure pair cannot outvote many
_TRAINING_BIAS = math.log(2)  # pairs from different trusses count double in training


def draw_scene(
    points: Tensor, colours: Tensor, focal: float, mask: Tensor | None = None
) -> tuple[Raster, Tensor]:
    """Redraw a cloud at a focal length. Returns the image and its (3, 3) projection."""
    counts = ray_counts(points)
    spacings = ray_spacings(counts[None])
    filled = (counts >= _LEAST_FILLED / (spacings * BINS_PER_TANGENT) ** 2).nonzero()
    first, last = np.array(torch.stack(filled.aminmax(dim=0)).tolist())
    extent = (last + 1 - first) * focal / BINS_PER_TANGENT
    height, width = (math.ceil(side / max(STRIDES)) * max(STRIDES) for side in extent)
    cy, cx = (WIDEST_TANGENT - first / BINS_PER_TANGENT) * focal - 0.5
    projection = points.new_tensor([[focal, 0, cx], [0, focal, cy], [0, 0, 1]])
    if mask is None:
        labels = torch.full_like(points[:, 0], UNLABELLED, dtype=torch.int16)
    else:
        labels = mask.short() - 1
    raster = rasterize(points, colours, labels, projection[None], spacings * focal, (height, width))
    return raster, projection


@dataclass(frozen=True)
class Segmenting:
    segmenter: Runner
    profile: Profile
    max_range: float
    leniency: float = 0.0  # added to the segmenter's log-odds

    def __call__(self, points: Tensor, colours: Tensor, mask: Tensor | None = None) -> Tensor:
        """(N,) int16 truss of each point of the optical frame, or UNLABELLED.

        A `mask` decides which points are truss, and leaves the segmenter only to group them.
        """
        focal = self.profile.focal
        raster, projection = draw_scene(points, colours, focal, mask)
        found = Segmentation(*self.segmenter(raster.colour, raster.depth, raster.coverage))
        depth = raster.depth[0]
        if mask is None:
            is_truss = (found.truss[0] > -self.leniency) & (depth < self.max_range)
            fruit_logits = found.fruit[0] + self.leniency
        else:
            is_truss = raster.mask[0] > 0.5
            fruit_logits = torch.full_like(found.fruit[0], math.inf)

        rows, columns = (is_truss & (depth > 0)).nonzero().unbind(1)
        image = torch.full_like(depth, UNLABELLED, dtype=torch.int16)
        if len(rows):
            cx, cy, _ = projection[:, 2]
            z = depth[rows, columns]
            pixels = torch.stack([(columns - cx) * z / focal, (rows - cy) * z / focal, z], dim=1)
            cells = rows // self.profile.stride, columns // self.profile.stride
            fruit_area = fruit_logits[cells].sigmoid() * (z / focal) ** 2
            image[rows, columns] = _group(pixels, found.offsets[0][cells], fruit_area)
        return label_points(points, projection, image, depth, _DEPTH_TOLERANCE)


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


def _group(points: Tensor, offsets: Tensor, fruit_area: Tensor) -> Tensor:
    """Number the trusses among truss pixels, and leave out groups with next to no fruit."""
    voxels, counts = _voxels(points)
    values = torch.cat([points, embed(points, offsets)], dim=1)
    nodes = values.new_zeros(len(counts), values.shape[1]).index_add_(0, voxels, values)
    nodes /= counts[:, None]
    positions, embeddings = nodes.tensor_split([3], dim=1)
    evidence, closeness = pair_evidence(positions, embeddings, _PAIR_REACH)
    weights = closeness * counts * counts[:, None]
    groups = agglomerate((evidence + _TRAINING_BIAS).clamp_min(_LOWEST_LOG_ODDS), weights)[voxels]
    bears_fruit = torch.bincount(groups, fruit_area) >= _LEAST_FRUIT_AREA
    return torch.where(bears_fruit, bears_fruit.cumsum(0) - 1, UNLABELLED)[groups].short()
