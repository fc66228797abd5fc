"""Whether a cloud, in any order, shows one surface behind another.

A camera measures one surface along each ray. So a line that pierces two measured surfaces rules
out a camera on that line. One view leaves a gap among such lines, where its camera stood.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.spatial import KDTree

from pcc_ensemble_ros.cropping.sampling import sample_of
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.ops.rasterize import NEAREST_DEPTH
from pcc_ensemble_ros.ops.ray_density import WIDEST_TANGENT

SAMPLES = 90_000
_MOST_POINTS = 30_000  # of those that are near enough
_DEEPEST = 1.5  # metres; a voxel filter leaves most of its points in the background
_SAME_RAY = 0.002  # radians, about one pixel

# Between a pair's points, in inverse metres. Less may be noise, and more would need finer places.
_LEAST_GAP = 0.03
_WIDEST_GAP = 0.4
_LEAST_RELATIVE_GAP = 0.015

_PLACE_STEP = 0.005  # metres between the places that are tried
_SMALLEST_CELL = 1 / 60  # in tangents; a cell's number then fits 16 bits, which sort fastest
_MOST_CROWDING = 2e6  # pairs of points that share a cell
_MOST_PAIRS = 12_000
_NEIGHBOURS = 8
_WIDEST_PATCH = 0.013  # metres of radius; a wider one mistakes a ragged curtain for a surface
_ROUGHEST = 0.6  # a patch's thickness over its width, beyond which it has no normal
_LEAST_PIERCING = 0.45  # cosine to the normal; flying pixels make curtains along the rays

# A place is ruled out by this many lines, plus this share of a typical place's.
_STRAY_LINES = 4
_STRAY_SHARE = 0.15


class _Pairs(NamedTuple):
    """Pairs of points that lie on one ray from somewhere in the plane z = 0."""

    ends: np.ndarray  # (P, 2) indices
    places: np.ndarray  # (P, 2) x and y of that somewhere
    slack: np.ndarray  # (P,) metres from there within which they still share a ray

    def take(self, which: np.ndarray) -> _Pairs:
        return _Pairs(self.ends[which], self.places[which], self.slack[which])


@njit(cache=True, nogil=True)
def _pair_up(
    rays: np.ndarray, cells: np.ndarray, starts: np.ndarray, side: int, reach: float
) -> np.ndarray:
    """(P, 2) a fair sample of the near and far points that share a ray from within `reach`.

    `rays` are (3, N) x / z, y / z and 1 / z, sorted by their `cells`, which begin at `starts`.
    """
    across, down, nearness = rays[0], rays[1], rays[2]
    ends = np.empty((_MOST_PAIRS, 2), np.int64)
    count = 0
    rings = int(reach > 0)  # from the origin itself, nearly all pairs share a cell
    for near in range(len(cells)):
        least_gap = max(_LEAST_GAP, _LEAST_RELATIVE_GAP * nearness[near])
        for cell in range(cells[near] - rings * side, cells[near] + rings * side + 1, side):
            for far in range(starts[cell - rings], starts[cell + rings + 1]):
                gap = nearness[near] - nearness[far]
                apart = (across[near] - across[far]) ** 2 + (down[near] - down[far]) ** 2
                aligned = apart < (reach * gap + _SAME_RAY) ** 2
                if aligned & (gap > least_gap) & (gap < _WIDEST_GAP):
                    # Reservoir sampling, with a hash in place of a random number.
                    slot = count if count < _MOST_PAIRS else (count * 2654435761 >> 7) % count
                    if slot < _MOST_PAIRS:
                        ends[slot, 0] = near
                        ends[slot, 1] = far
                    count += 1
    return ends[: min(count, _MOST_PAIRS)]


def _pairs(rays: np.ndarray, reach: float) -> _Pairs:
    size = max(reach * _WIDEST_GAP + _SAME_RAY, _SMALLEST_CELL)
    side = int(2 * WIDEST_TANGENT / size) + 3  # with an empty border
    columns, rows = ((rays[:2] + WIDEST_TANGENT) / size + 1).astype(np.uint16)
    cells = rows * np.uint16(side) + columns
    counts = np.bincount(cells, minlength=side**2)
    thinning = int(np.sqrt(counts @ counts / _MOST_CROWDING)) + 1
    order = cells.argsort(kind="stable")[::thinning]
    cells = cells[order].astype(np.int64)
    starts = np.append(0, np.bincount(cells, minlength=side**2).cumsum())
    ends = order[_pair_up(rays.take(order, axis=1), cells, starts, side, reach)]
    across, down, gaps = rays[:, ends[:, 0]] - rays[:, ends[:, 1]]
    return _Pairs(ends, np.column_stack([across, down]) / gaps[:, None], _SAME_RAY / gaps)


def _pierce(points: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """(P,) whether the line through each pair crosses the surface at both of its ends."""
    used, where = np.unique(ends.ravel(), return_inverse=True)
    tree = KDTree(points, 32, compact_nodes=False, balanced_tree=False)
    distances, neighbours = tree.query(points[used], _NEIGHBOURS)
    patches = points[neighbours]
    patches -= patches.mean(1, keepdims=True)
    spreads, axes = np.linalg.eigh(patches.transpose(0, 2, 1) @ patches)
    is_flat = spreads[:, 0] < _ROUGHEST**2 * spreads[:, 1]
    is_small = distances[:, -1] < _WIDEST_PATCH
    normals = axes[..., 0] * (is_flat & is_small)[:, None]
    lines = points[ends[:, 1]] - points[ends[:, 0]]
    lines /= np.linalg.norm(lines, axis=1, keepdims=True)
    cosines = np.abs(normals[where].reshape(-1, 2, 3) @ lines[..., None])
    return cosines.min((1, 2)) > _LEAST_PIERCING


@njit(cache=True, nogil=True)
def _lines_through(places: np.ndarray, crossings: np.ndarray, slack: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(places), np.int64)
    for place in range(len(places)):
        x, y = places[place, 0], places[place, 1]
        for line in range(len(slack)):
            miss = (crossings[line, 0] - x) ** 2 + (crossings[line, 1] - y) ** 2
            counts[place] += miss < slack[line] ** 2
    return counts


def _rule_out(points: np.ndarray, rays: np.ndarray, reach: float) -> bool:
    """Whether every place within `reach` of the origin sees layers."""
    steps = np.arange(-(reach // _PLACE_STEP), reach // _PLACE_STEP + 1) * _PLACE_STEP
    places = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    places = places[np.linalg.norm(places, axis=1) <= reach]
    pairs = _pairs(rays, reach)
    if _lines_through(places, pairs.places, pairs.slack).min() < _STRAY_LINES:
        return False  # without the normals, which are slow and only take lines away
    pairs = pairs.take(_pierce(points, pairs.ends))
    counts = _lines_through(places, pairs.places, pairs.slack)
    return counts.min() >= _STRAY_LINES + _STRAY_SHARE * np.median(counts)


def is_layered(points: np.ndarray, reach: float) -> bool:
    """Whether no one camera within `reach` metres beside the origin could have seen all of (N, 3)
    points of the optical frame. They should be a random sample of at most SAMPLES.
    """
    x, y, z = points.T
    in_view = (np.maximum(np.abs(x), np.abs(y)) < WIDEST_TANGENT * z) & (z > NEAREST_DEPTH)
    usable = np.flatnonzero(in_view & (z < _DEEPEST))
    if len(usable) < _NEIGHBOURS:
        return False
    points = sample_of(Cloud(points.take(usable, axis=0)), _MOST_POINTS).points
    x, y, z = points.T
    rays = np.stack([x / z, y / z, 1 / z], dtype=np.float32)
    # The origin alone is quick to try, and clears most clouds.
    return _rule_out(points, rays, 0.0) and _rule_out(points, rays, reach)


def warm_up_layers() -> None:
    is_layered(np.tile([0.0, 0, 1], (_NEIGHBOURS, 1)), 0.0)
