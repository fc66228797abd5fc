"""Finds trusses in a cluttered scene with the segmenter."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pcc_ensemble_ros.cropping.embedded_groups import group_by_embedding
from pcc_ensemble_ros.cropping.linking import NO_TRUSS, Plants, link_organs
from pcc_ensemble_ros.cropping.organs import count_organs
from pcc_ensemble_ros.networks.profile import STRIDES, Profile
from pcc_ensemble_ros.networks.runner import Runner
from pcc_ensemble_ros.networks.segmenter import Segmentation
from pcc_ensemble_ros.ops.label_points import UNLABELLED, label_points
from pcc_ensemble_ros.ops.nearest_skin import nearest_skin
from pcc_ensemble_ros.ops.rasterize import Raster, rasterize
from pcc_ensemble_ros.ops.ray_density import (
    BINS_PER_TANGENT,
    WIDEST_TANGENT,
    ray_counts,
    ray_spacings,
)

_LEAST_FILLED = 0.1  # of a typical bin of rays; a few stray rays must not stretch the image
_ORGAN_REACH = 0.03  # metres from an organ's surface, within which a pixel is of its truss
_SKIN = 0.005  # metres from it, within which a pixel lies on the organ
_ON_FRUIT_ORGAN = 2.0  # log-odds that a pixel gains there, as the linker has seen more around it
_LEAST_FRUIT_AREA = 1e-4  # square metres, a third of a small cherry tomato's outline
_DEPTH_TOLERANCE = 0.02  # metres from its pixel's depth, within which a point takes its label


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


class Labels(NamedTuple):
    points: Tensor  # (N,) int16 crop of each point, or UNLABELLED
    plants: Plants | None = None  # None if the segmenter did not look


@dataclass(frozen=True)
class Segmenting:
    segmenter: Runner
    linker: Runner
    profile: Profile
    max_range: float
    leniency: float = 0.0  # added to the segmenter's log-odds

    def _read(self, raster: Raster, projection: Tensor) -> tuple[Segmentation, Plants]:
        found = Segmentation(*self.segmenter(raster.colour, raster.depth, raster.coverage))
        organs = count_organs(found, raster, projection, self.max_range).organs
        return found, link_organs(organs, self.linker)

    def plants(self, points: Tensor, colours: Tensor) -> Plants:
        return self._read(*draw_scene(points, colours, self.profile.focal))[1]

    def __call__(self, points: Tensor, colours: Tensor, mask: Tensor | None = None) -> Labels:
        """The truss of each of (N, 3) points of the optical frame.

        A `mask` decides which points are truss, and leaves the networks only to group them.
        """
        focal = self.profile.focal
        raster, projection = draw_scene(points, colours, focal, mask)
        found, plants = self._read(raster, projection)
        depth = raster.depth[0]
        if mask is None:
            truss_logits = torch.where(depth < self.max_range, found.truss[0], -math.inf)
            truss_logits += self.leniency
            fruit_logits = found.fruit[0] + self.leniency
        else:
            truss_logits = torch.where(raster.mask[0] > 0.5, math.inf, -math.inf)
            fruit_logits = torch.full_like(found.fruit[0], math.inf)

        rows, columns = ((truss_logits > -_ON_FRUIT_ORGAN) & (depth > 0)).nonzero().unbind(1)
        image = torch.full_like(depth, UNLABELLED, dtype=torch.int16)
        if len(rows):
            cx, cy, _ = projection[:, 2]
            z = depth[rows, columns]
            pixels = torch.stack([(columns - cx) * z / focal, (rows - cy) * z / focal, z], dim=1)
            cells = rows // self.profile.stride, columns // self.profile.stride
            near = _nearest_organs(pixels, plants)
            bonus = _ON_FRUIT_ORGAN * near.on_fruit
            fruit_shares = (fruit_logits[cells] + bonus).sigmoid()
            kept = (truss_logits[rows, columns] + bonus > 0) & ~(
                near.on_stem & (fruit_shares < 0.5)
            )
            groups = near.trusses
            if len(loose := (kept & (groups == NO_TRUSS)).nonzero()[:, 0]):
                embedded = group_by_embedding(pixels[loose], found.offsets[0][cells][loose])
                groups[loose] = len(plants.radii) + embedded
            numbers = _numbered(groups[kept], (fruit_shares * (z / focal) ** 2)[kept])
            image[rows[kept], columns[kept]] = numbers
        return Labels(label_points(points, projection, image, depth, _DEPTH_TOLERANCE), plants)


class _Nearest(NamedTuple):
    """For (N,) pixels."""

    trusses: Tensor  # of the nearest organ, or NO_TRUSS if none is near
    on_fruit: Tensor  # that organ is a fruit, and the pixel lies on its skin
    on_stem: Tensor  # a main stem is nearer


def _nearest_organs(pixels: Tensor, plants: Plants) -> _Nearest:
    if not len(plants.radii):
        nowhere = torch.zeros_like(pixels[:, 0], dtype=torch.bool)
        return _Nearest(torch.full_like(nowhere, NO_TRUSS, dtype=torch.int64), nowhere, nowhere)

    def nearest(among: Tensor) -> tuple[Tensor, Tensor]:
        spheres = plants.centres[None], plants.radii[None], among[None]
        organs = nearest_skin(pixels[None], *spheres)[0]
        gaps = (pixels - plants.centres.index_select(0, organs)).norm(dim=1) - plants.radii[organs]
        return organs, torch.where(among.any(), gaps.abs(), math.inf)

    fruit_trusses = plants.trusses[plants.is_fruit & (plants.trusses != NO_TRUSS)]
    organs, gaps = nearest(torch.isin(plants.trusses, fruit_trusses))
    return _Nearest(
        trusses=torch.where(gaps < _ORGAN_REACH, plants.trusses[organs], NO_TRUSS),
        on_fruit=plants.is_fruit[organs] & (gaps < _SKIN),
        on_stem=nearest(plants.on_main_stem)[1] < gaps.clamp_max(_ORGAN_REACH),
    )


def _numbered(groups: Tensor, fruit_area: Tensor) -> Tensor:
    """(N,) int16 numbers without gaps, less the groups with next to no fruit."""
    bears_fruit = torch.bincount(groups, fruit_area) >= _LEAST_FRUIT_AREA
    return torch.where(bears_fruit, bears_fruit.cumsum(0) - 1, UNLABELLED)[groups].short()
