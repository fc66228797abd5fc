"""Finds trusses in a cluttered scene with the segmenter."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor, nn

from pcc_ensemble_ros.networks.segmenter import FOCAL, embed, pair_evidence
from pcc_ensemble_ros.networks.unet import STRIDE
from pcc_ensemble_ros.ops.agglomerate import agglomerate
from pcc_ensemble_ros.ops.label_points import UNLABELLED, label_points
from pcc_ensemble_ros.ops.rasterize import Raster, rasterize
from pcc_ensemble_ros.ops.ray_density import (
    BINS_PER_TANGENT,
    WIDEST_TANGENT,
    ray_counts,
    ray_spacings,
)

_NODE_SIZE = 0.014  # metres; pixels are grouped in voxels of this size, or larger if need be
_MOST_NODES = 600
_LEAST_FRUIT_AREA = 1e-4  # square metres, a third of a small cherry tomato's outline
_DEPTH_TOLERANCE = 0.02
_PAIR_REACH = 0.045
_LOWEST_LOG_ODDS = -5.0
_TRAINING_BIAS = math.log(2)  # pairs from different trusses count double in training


def draw_scene(
    points: Tensor, colours: Tensor, mask: Tensor | None = None
) -> tuple[Raster, Tensor]:
    """Redraw a cloud at the segmenter's focal length. Returns the image and its projection."""
    counts = ray_counts(points)
    spacings = ray_spacings(counts[None])
    # A few stray rays must not stretch the image.
    filled = (counts >= 0.1 / (spacings * BINS_PER_TANGENT) ** 2).nonzero()
    first, last = np.array(torch.stack(filled.aminmax(dim=0)).tolist())
    height, width = ((last + 1 - first) * int(FOCAL / BINS_PER_TANGENT)).tolist()
    cy, cx = (WIDEST_TANGENT - first / BINS_PER_TANGENT) * FOCAL - 0.5
    projection = points.new_tensor([[FOCAL, 0, cx], [0, FOCAL, cy], [0, 0, 1]])
    labels = torch.full_like(points[:, 0], UNLABELLED, dtype=torch.int16)
    labels = labels if mask is None else mask.short() - 1
    raster = rasterize(points, colours, labels, projection[None], spacings * FOCAL, (height, width))
    return raster, projection


def _voxels(points: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's voxel and each voxel's count."""
    size = _NODE_SIZE
    while True:
        x, y, z = (points / size).floor().long().unbind(1)
        _, voxels, counts = ((x << 40) + (y << 20) + z).unique(
            return_inverse=True, return_counts=True
        )
        if len(counts) <= _MOST_NODES:
            return voxels, counts
        size *= max(1.1, (len(counts) / _MOST_NODES) ** 0.5)


class LearnedCropper:
    def __init__(self, segmenter: nn.Module, max_range: float, leniency: float = 0.0) -> None:
        """`leniency` is added to the segmenter's log-odds."""
        self._segmenter, self._max_range, self._leniency = segmenter, max_range, leniency

    def __call__(self, points: Tensor, colours: Tensor, mask: Tensor | None = None) -> Tensor:
        """(N,) int16 truss of each point of the optical frame, or UNLABELLED.

        A `mask` says which points are truss, and leaves the segmenter only to group them.
        """
        raster, projection = draw_scene(points, colours, mask)
        found, depth = self._segmenter(raster), raster.depth[0]
        in_range = (depth > 0) & (depth < self._max_range)
        is_truss = found.truss[0] > -self._leniency if mask is None else raster.mask[0] > 0.5
        rows, columns = (is_truss & in_range).nonzero().unbind(1)
        image = torch.full_like(depth, UNLABELLED, dtype=torch.int16)
        if len(rows):
            z = depth[rows, columns]
            x, y = (columns - projection[0, 2]) * z / FOCAL, (rows - projection[1, 2]) * z / FOCAL
            cells = 0, rows // STRIDE, columns // STRIDE
            fruit_area = (found.fruit[cells] + self._leniency).sigmoid() * (z / FOCAL) ** 2
            image[rows, columns] = _group(
                torch.stack([x, y, z], 1), found.offsets[cells], fruit_area
            )
        return label_points(points, projection, image, depth, _DEPTH_TOLERANCE)


def _group(points: Tensor, offsets: Tensor, fruit_area: Tensor) -> Tensor:
    """Number the trusses among truss pixels, and leave out groups with next to no fruit."""
    voxels, counts = _voxels(points)
    values = torch.cat([points, embed(points, offsets)], dim=1)
    nodes = values.new_zeros(len(counts), values.shape[1]).index_add_(0, voxels, values)
    nodes /= counts[:, None]
    evidence, closeness = pair_evidence(nodes[:, :3], nodes[:, 3:], _PAIR_REACH)
    weights = closeness * counts * counts[:, None]
    groups = agglomerate((evidence + _TRAINING_BIAS).clamp_min(_LOWEST_LOG_ODDS), weights)[voxels]
    bears_fruit = torch.bincount(groups, fruit_area) >= _LEAST_FRUIT_AREA
    return torch.where(bears_fruit, bears_fruit.cumsum(0) - 1, UNLABELLED)[groups].short()
