"""Turns one crop's share of the batched tensors into a truss, in metres."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from pcc_ensemble_ros.ensemble.agreement import FRUIT_SLOTS, Agreement
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.networks.interface import ACCEPTED, HIDDEN
from pcc_ensemble_ros.ops.ellipsoids import stretch
from pcc_ensemble_ros.perception.normalise import Normalisation
from pcc_ensemble_ros.perception.results import Fruit, Truss
from pcc_ensemble_ros.perception.stem import StemNodes, axes_along, find_cut, pose_of, trace_stem
from pcc_ensemble_ros.perception.surface import Surface


class Findings(NamedTuple):
    """Everything known about a frame's crops, a row each."""

    normalisation: Normalisation  # to the input's frame
    agreement: Agreement
    surface: Surface
    image: Tensor  # (B, H, W, 3) the views' colour
    accepted: Tensor  # (B, FRUIT_SLOTS)


def _row(batch: Any, index: int) -> Any:
    """The same nest of named tuples, holding one row of each tensor as an array."""
    if isinstance(batch, Tensor):
        return batch[index].cpu().numpy()
    return type(batch)(*(_row(value, index) for value in batch))


def describe(findings: Findings, index: int, crop: Cloud, uncertainty_scale: float) -> Truss | None:
    """The truss in crop `index`, or None if it has no fruit."""
    (centre, axes, scale), (fruits, stem, *_), surface, image, accepted = _row(findings, index)
    points, parts, sight, kept = surface
    if not accepted.any() or not kept.any():
        return None

    def to_metres(normalised: np.ndarray) -> np.ndarray:
        return normalised @ (axes * scale) + centre

    chosen = np.flatnonzero(kept)
    points, parts = points.take(chosen, 0), parts.take(chosen)
    observed = sight.observed.take(chosen)
    bounds = np.concatenate([fruits.error, stem.error]) * (uncertainty_scale * scale)
    unstretch = stretch(-findings.agreement.fruits.shapes[index]).cpu().numpy()
    stray = _stray(points, parts, fruits.centres, fruits.radii, unstretch) * scale
    colours = image.reshape(-1, 3).take(sight.pixels.take(chosen), 0)
    cloud = Cloud(to_metres(points), _paint(colours, observed, parts))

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


def _stray(
    points: np.ndarray,
    parts: np.ndarray,
    centres: np.ndarray,
    radii: np.ndarray,
    unstretch: np.ndarray,
) -> np.ndarray:
    """How far each member's point lies from the agreed skin of its fruit; 0 on the stem."""
    fruit = np.minimum(parts, FRUIT_SLOTS - 1)
    local = np.einsum("nij,nj->ni", unstretch.take(fruit, 0), points - centres.take(fruit, 0))
    reach = np.sqrt(np.einsum("ni,ni->n", local, local))
    return np.abs(reach - radii.take(fruit)) * (parts < FRUIT_SLOTS)


def _paint(colours: np.ndarray, observed: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Observed points keep their pixel's colour; the rest take the mean of their fruit or stem."""
    organs = np.minimum(parts, FRUIT_SLOTS)
    counts = np.bincount(organs, observed)[:, None]
    sums = np.column_stack([np.bincount(organs, channel * observed) for channel in colours.T])
    overall = sums.sum(0) / counts.sum() if counts.any() else np.full(3, 0.5)
    means = np.where(counts > 0, sums / np.maximum(counts, 1), overall).astype(np.float32)
    return (np.where(observed[:, None], colours, means.take(organs, 0)) * 255 + 0.5).astype(
        np.uint8
    )
