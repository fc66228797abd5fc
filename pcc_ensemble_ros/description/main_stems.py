"""Joins the pieces of main stem and side shoot into lines."""

from __future__ import annotations

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from pcc_ensemble_ros.description.survey import Survey
from pcc_ensemble_ros.results import MainStem

_LONGEST_GAP = 0.07  # metres that a line may jump, as behind a fruit
_STRAY = 0.005  # metres by which a piece may lie beside its neighbour's axis,
_STRAY_SLOPE = 0.35  # and this share of their distance besides
_FEWEST_PIECES = 3


def _links(centres: np.ndarray, directions: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of pieces that continue each other: the best first, one to a side, and in no loop."""
    steps = centres - centres[:, None]
    gaps = np.linalg.norm(steps, axis=-1)
    along = np.einsum("ijk,ik->ij", steps, directions)
    beside = np.sqrt((gaps**2 - along**2).clip(0))
    beside = np.maximum(beside, beside.T)
    fits = (gaps < _LONGEST_GAP) & (beside < _STRAY + _STRAY_SLOPE * gaps)
    pairs = np.argwhere(np.triu(fits, 1))
    lines = DisjointSet(range(len(centres)))
    taken: set[tuple[int, bool]] = set()
    links = []
    for first, second in pairs[(gaps + 2 * beside)[tuple(pairs.T)].argsort()].tolist():
        sides = {(first, along[first, second] > 0), (second, along[second, first] > 0)}
        if taken.isdisjoint(sides) and lines.merge(first, second):
            taken |= sides
            links.append((first, second))
    return links


def _paths(links: list[tuple[int, int]]) -> list[list[int]]:
    neighbours: dict[int, list[int]] = {}
    for first, second in links:
        neighbours.setdefault(first, []).append(second)
        neighbours.setdefault(second, []).append(first)
    paths = []
    for end in [piece for piece, others in neighbours.items() if len(others) == 1]:
        path = [end]
        while neighbours[path[-1]]:
            following = neighbours[path[-1]].pop()
            neighbours[following].remove(path[-1])
            path.append(following)
        paths.append(path)
    return paths


def trace_main_stems(survey: Survey, up: np.ndarray) -> list[MainStem]:
    """Each from its lower end."""
    pieces = survey.take(survey.on_main_stem)
    stems = []
    for path in _paths(_links(pieces.centres, pieces.directions)):
        if len(path) >= _FEWEST_PIECES:
            rises = (pieces.centres[path[-1]] - pieces.centres[path[0]]) @ up > 0
            ordered = path if rises else path[::-1]
            stems.append(MainStem(pieces.centres[ordered], pieces.radii[ordered]))
    return stems
