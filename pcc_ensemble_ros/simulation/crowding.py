"""Finds the fruit of a row that found no room."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from pcc_ensemble_ros.simulation.geometry import unit
from pcc_ensemble_ros.simulation.scenes import Stalk
from pcc_ensemble_ros.simulation.truss import Organ, Truss

_SHORTEST_STALK = 0.001  # between a fruit's skin and its pedicel's last joint


def _reach(axes: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """How far each ellipsoid extends along a direction."""
    return np.linalg.norm(np.einsum("nij,ni->nj", axes, unit(directions)), axis=1)


def _links(trusses: list[Truss], stems: list[Stalk]) -> list[np.ndarray]:
    """The starts, ends and radii of all links of stem, peduncle and rachis."""
    links = [(s.joints[:-1], s.joints[1:], np.maximum(s.radii[:-1], s.radii[1:])) for s in stems]
    for truss in trusses:
        nodes = np.flatnonzero(truss.organs <= Organ.RACHIS)[1:]
        links.append(
            (truss.positions[truss.parents[nodes]], truss.positions[nodes], truss.radii[nodes, 0])
        )
    return [np.concatenate(column) for column in zip(*links, strict=True)]


def crowded_fruit(
    trusses: list[Truss], present: list[np.ndarray], stems: list[Stalk]
) -> list[np.ndarray]:
    """Per truss, which fruits must go so that a plane parts each from all fruit and stalks.

    `present` marks the fruits of each truss that are there to be overlapped.
    """
    if not trusses:
        return []
    centres = np.concatenate([truss.centres for truss in trusses])
    axes = np.concatenate([truss.fruit_axes for truss in trusses])
    joints = np.concatenate([truss.positions[truss.parents[truss.fruits]] for truss in trusses])
    extents = np.linalg.norm(axes, axis=1)
    crowded = np.linalg.norm(joints - centres, axis=1) < extents[:, 2] + _SHORTEST_STALK
    crowded |= ~np.concatenate(present)
    tree = KDTree(centres)

    starts, ends, radii = _links(trusses, stems)
    spans = ends - starts
    limit = extents.max() + (np.linalg.norm(spans, axis=1) / 2 + radii).max()
    pairs = tree.sparse_distance_matrix(KDTree(starts + spans / 2), limit, output_type="ndarray")
    fruit, link = pairs["i"], pairs["j"]
    offsets = centres[fruit] - starts[link]
    shares = (offsets * spans[link]).sum(1) / (spans[link] ** 2).sum(1)
    offsets -= spans[link] * shares.clip(0, 1)[:, None]
    crowded[fruit[np.linalg.norm(offsets, axis=1) < _reach(axes[fruit], offsets) + radii[link]]] = (
        True
    )

    first, second = tree.query_pairs(2 * extents.max(), output_type="ndarray").T
    offsets = centres[second] - centres[first]
    needed = _reach(axes[first], offsets) + _reach(axes[second], offsets)
    overlapping = np.linalg.norm(offsets, axis=1) < needed
    for one, other in zip(first[overlapping], second[overlapping], strict=True):
        crowded[other] |= not crowded[one]
    return np.split(crowded, np.cumsum([len(truss.fruits) for truss in trusses])[:-1])
