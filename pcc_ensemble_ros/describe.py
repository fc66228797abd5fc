"""Turns one crop's share of the batched tensors into a truss, in metres."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from torch import Tensor

from pcc_ensemble_ros.cropping.normalise import Normalisation
from pcc_ensemble_ros.fruit.agreement import FRUIT_SLOTS, Agreement
from pcc_ensemble_ros.fruit.stem import StemNodes, axes_along, find_cut, pose_of, trace_stem
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.networks.interface import ACCEPTED, HIDDEN, Fruits, Stem
from pcc_ensemble_ros.ops.ellipsoids import stretch
from pcc_ensemble_ros.ops.farthest import take
from pcc_ensemble_ros.results import Fruit, Truss
from pcc_ensemble_ros.surface.surface import Surface


class Findings(NamedTuple):
    """Everything known about a frame's crops, a row each."""

    normalisation: Normalisation  # to the input's frame
    fruits: Fruits
    stem: Stem
    unstretch: Tensor  # (B, FRUIT_SLOTS, 3, 3) makes each fruit a sphere
    surface: Surface
    colours: Tensor  # (B, T, 3) of each point's pixel

    @classmethod
    def of(
        cls, frames: Normalisation, agreement: Agreement, surface: Surface, image: Tensor
    ) -> Findings:
        fruits, colours = agreement.fruits, take(image.flatten(1, 2), surface.sight.pixels)
        return cls(frames, fruits, agreement.stem, stretch(-fruits.shapes), surface, colours)


def describe(row: Any, crop: Cloud, uncertainty_scale: float) -> Truss | None:
    """The truss in a crop's row of the `Findings`, as arrays, or None if it has no fruit."""
    (centre, axes, scale), fruits, stem, unstretch, surface, colours = row
    stands, points, parts, sight, kept = surface
    accepted = stands[:FRUIT_SLOTS]
    if not accepted.any() or not kept.any():
        return None

    def to_metres(normalised: np.ndarray) -> np.ndarray:
        return normalised @ (axes * scale) + centre

    chosen = np.flatnonzero(kept)
    points, parts = points.take(chosen, 0), parts.take(chosen)
    observed = sight.observed.take(chosen)
    bounds = np.concatenate([fruits.error, stem.error]) * (uncertainty_scale * scale)
    stray = (
        _stray(points, parts, *map(np.ascontiguousarray, (fruits.centres, fruits.radii, unstretch)))
        * scale
    )
    cloud = Cloud(to_metres(points), _paint(colours.take(chosen, 0), observed, parts))

    centres, sure = to_metres(fruits.centres), stem.confidence >= ACCEPTED
    nodes = StemNodes(
        to_metres(stem.centres[sure]),
        stem.directions[sure] @ axes,
        stem.main[sure],
        stem.peduncle[sure],
        stem.visible[sure],
        stem.error[sure] * scale,
    )
    line = trace_stem(nodes)
    towards_tip = line[-1] - line[0] if len(line) else axes[0]
    box = axes_along(towards_tip.astype(float), axes[2])
    middle, size = bounding_box(cloud.points, box)
    base = line[0] if len(line) else middle - box[:, 0] * size[0] / 2
    base_to_tip = sorted(np.flatnonzero(accepted), key=lambda slot: centres[slot] @ box[:, 0])
    return Truss(
        cloud=cloud,
        observed=observed,
        uncertainty=np.hypot(bounds.take(parts), stray),
        crop=crop,
        fruits=[
            Fruit(
                center=centres[slot],
                diameter=float(2 * fruits.radii[slot] * scale),
                ripeness=float(fruits.ripeness[slot]),
                visible=float(fruits.visible[slot]),
                uncertainty=float(bounds[slot]),
                confidence=float(fruits.confidence[slot]),
                inferred=bool(fruits.visible[slot] < HIDDEN),
                id=number,
            )
            for number, slot in enumerate(base_to_tip)
        ],
        pose=pose_of(middle, box),
        size=size,
        confidence=float(fruits.confidence[accepted].mean()),
        stem=line,
        cut=find_cut(nodes, axes[2], guess=pose_of(base, box * [-1, -1, 1])),
    )


def bounding_box(points: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middle and size of the box along the columns of `axes`."""
    along = axes.T.astype(np.float32) @ points.T
    low, high = along.min(1), along.max(1)
    return axes @ (low + high) / 2, high - low


@njit(cache=True, nogil=True)
def _stray(
    points: np.ndarray,
    parts: np.ndarray,
    centres: np.ndarray,
    radii: np.ndarray,
    unstretch: np.ndarray,
) -> np.ndarray:
    """How far each point lies from the agreed skin of its fruit; 0 on the stem."""
    stray = np.zeros(len(points), np.float32)
    for i, fruit in enumerate(parts):
        if fruit < FRUIT_SLOTS:
            x, y, z = (
                points[i, 0] - centres[fruit, 0],
                points[i, 1] - centres[fruit, 1],
                points[i, 2] - centres[fruit, 2],
            )
            squared = 0.0
            for k in range(3):
                squared += (
                    unstretch[fruit, k, 0] * x
                    + unstretch[fruit, k, 1] * y
                    + unstretch[fruit, k, 2] * z
                ) ** 2
            stray[i] = abs(np.sqrt(squared) - radii[fruit])
    return stray


@njit(cache=True, nogil=True)
def _paint(colours: np.ndarray, observed: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Observed points keep their pixel's colour; the rest take the mean of their fruit or stem."""
    organs, painted = np.minimum(parts, FRUIT_SLOTS), np.empty(colours.shape, np.uint8)
    sums, counts = np.zeros((FRUIT_SLOTS + 1, 3)), np.zeros(FRUIT_SLOTS + 1)
    for i in np.flatnonzero(observed):
        counts[organs[i]] += 1
        for k in range(3):
            sums[organs[i], k] += colours[i, k]
    overall = sums.sum(0) / counts.sum() if counts.any() else np.full(3, 0.5)
    for organ, count in enumerate(counts):
        sums[organ] = sums[organ] / count if count else overall
    for row in range(len(organs)):
        for k in range(3):
            painted[row, k] = (
                colours[row, k] if observed[row] else sums[organs[row], k]
            ) * 255 + 0.5
    return painted
