"""Compound leaves, and the stubs that removed ones leave behind."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from pcc_ensemble_ros.simulation.geometry import (
    ease,
    frames_along,
    headings,
    log_uniform,
    unit,
    walk,
)
from pcc_ensemble_ros.simulation.plants import random_colour
from pcc_ensemble_ros.simulation.solids import LOBED_LEAF, PINNATE, ROUND_LEAF, Kind, Paint, Solids

_LINKS = 10  # of a petiole and midrib
# Each leaflet's joint on the midrib, its side, and its share of the full length.
_PAIRS = ((3, 0.7), (4, 0.35), (5, 0.95), (6, 0.4), (7, 1.0), (8, 0.35), (9, 0.85))
_JOINTS, _SIDES, _SIZES = np.array(
    [(joint, side, size) for joint, size in _PAIRS for side in (-1, 1)] + [(_LINKS, 0, 1.0)]
).T
_UP = np.array([0, 0, 1.0])


@dataclass(frozen=True)
class Foliage:
    """What a crop's leaves are like."""

    green: np.ndarray
    stalk_green: np.ndarray
    length: float  # metres, with the petiole
    leaflet: float  # a large leaflet's length over the leaf's
    width: float  # a leaflet's width over its length
    curl: float
    rounded: float  # share of leaflets with a smooth, round outline
    withered: float  # share of leaves that are yellow or brown

    @classmethod
    def random(cls, rng: np.random.Generator) -> Foliage:
        green = random_colour(rng, (0.21, 0.37), (0.3, 0.75), (0.24, 0.6))
        stalks = random_colour(rng, (0.17, 0.33), (0.35, 0.75), (0.38, 0.72))
        return cls(
            green=green,
            stalk_green=stalks if rng.random() < 0.75 else green * rng.uniform(0.9, 1.4),
            length=rng.uniform(0.22, 0.45),
            leaflet=rng.uniform(0.22, 0.36),
            width=rng.uniform(0.45, 0.8),
            curl=log_uniform(rng, 0.12, 0.5),
            rounded=rng.choice([0, 0.15, 0.9], p=[0.55, 0.33, 0.12]),
            withered=0.2 * rng.random() ** 3,
        )


def _clear_of(fruit: np.ndarray, points: np.ndarray, margins: np.ndarray | float) -> np.ndarray:
    """Whether points lie `margins` outside the nearest of the (F, 4) centres and radii."""
    distances, nearest = KDTree(fruit[:, :3]).query(points, distance_upper_bound=0.12)
    return distances > np.append(fruit[:, 3], 0)[nearest] + margins


def add_compound_leaves(
    rng: np.random.Generator,
    solids: Solids,
    foliage: Foliage,
    bases: np.ndarray,
    scales: np.ndarray,
    fruit: np.ndarray,
    lying: bool = False,
) -> None:
    """Leaves that arch from (N, 3) `bases` or lie flat, and stop short of the (F, 4) `fruit`."""
    count = len(bases)
    lengths = foliage.length * scales * rng.uniform(0.7, 1.2, count)
    along = np.linspace(0, 1, _LINKS)
    first = rng.uniform(-0.3, 0.9, (count, 1))
    last = rng.uniform(-1.6, -0.2, (count, 1))
    elevations = first + (last - first) * ease(along / rng.uniform(0.5, 1.2, (count, 1)))
    azimuths = rng.uniform(0, 2 * np.pi, (count, 1)) + rng.normal(size=(count, 1)) * 0.6 * along
    directions = headings(azimuths, elevations * (0.08 if lying else 1))
    joints = walk(bases, directions * lengths[:, None, None] / _LINKS)
    grown = np.logical_and.accumulate(_clear_of(fruit, joints[:, 1:], 0.008), axis=1)
    radii = np.outer(rng.uniform(0.002, 0.004, count) * scales, 1 - 0.75 * along)
    paint = Paint(foliage.stalk_green, (foliage.stalk_green + foliage.green) / 2)
    starts, ends = joints[:, :-1][grown], joints[:, 1:][grown]
    solids.add_rods(starts, ends, radii[grown], paint, kinds=Kind.LEAF)

    links = _JOINTS.astype(int) - 1
    shape = (count, len(links))
    forward = directions[:, links]
    twist = rng.normal(size=(count, 1)) * (0.1 if lying else 0.5)
    sideways = headings(azimuths[:, links] + np.pi / 2, twist)
    untidy = rng.uniform(0.1, 0.25 if lying else 0.4)
    midribs = sideways * _SIDES[:, None] + 0.45 * forward + rng.normal(size=(*shape, 3)) * untidy
    midribs = unit(midribs - _UP * (0 if lying else rng.uniform(0, 0.9, (count, 1, 1))))
    undersides = np.cross(sideways, forward) + rng.normal(size=(*shape, 3)) * untidy
    frames = frames_along(midribs, undersides)[..., [2, 1, 0]]
    halves = foliage.leaflet * lengths[:, None] * _SIZES * rng.uniform(0.4, 0.6, shape)
    rounded = rng.random(shape) < foliage.rounded
    halves[rounded] *= 0.7
    curls = foliage.curl * rng.uniform(0.4, 1.6, shape) * rng.choice([1, -1], shape, p=[0.8, 0.2])
    widths = foliage.width * rng.uniform(0.8, 1.25, shape)
    axes = (
        frames * (halves[..., None] * np.stack([np.ones(shape), widths, curls], -1))[..., None, :]
    )
    # The bowl's rim, not its middle, meets the midrib.
    centres = joints[:, links + 1] + axes[..., 0] - 0.8 * axes[..., 2]
    kept = grown[:, links] & _clear_of(fruit, centres, 0.6 * halves)

    colours = foliage.green * rng.uniform(0.75, 1.25, (count, 1, 1))
    colours[rng.random(count) < foliage.withered] = random_colour(
        rng, (0.08, 0.19), (0.4, 0.7), (0.4, 0.75)
    )
    colours = colours * np.exp(
        rng.normal(size=(*shape, 1)) * 0.08 + rng.normal(size=(*shape, 3)) * 0.03
    )
    veins = colours * rng.uniform(1.05, 1.5) + rng.uniform(0, 0.06)
    finish = rng.uniform(50, 160), log_uniform(rng, 0.02, 0.25), log_uniform(rng, 4, 30)
    for outline, chosen in ((LOBED_LEAF, kept & ~rounded), (ROUND_LEAF, kept & rounded)):
        paint = Paint(colours[chosen], veins[chosen], PINNATE, *finish)
        solids.add(outline, centres[chosen], axes[chosen], paint, kinds=Kind.LEAF)


def add_stubs(
    rng: np.random.Generator, solids: Solids, foliage: Foliage, bases: np.ndarray, fruit: np.ndarray
) -> None:
    """What is left of petioles: from a scar to several centimetres, as thick as a peduncle."""
    count = len(bases)
    lengths = 0.008 + log_uniform(rng, 0.005, 0.08) * rng.random((count, 1)) ** 2
    directions = headings(rng.uniform(0, 2 * np.pi, count), rng.uniform(-0.2, 0.9, count))
    ends = bases + directions * lengths
    radii = rng.uniform(0.002, 0.0045, count)
    kept = _clear_of(fruit, ends, 0.005) & _clear_of(fruit, (bases + ends) / 2, 0.005)
    green = foliage.stalk_green
    solids.add_rods(
        bases[kept], ends[kept], radii[kept], Paint(green, green * 0.85), kinds=Kind.LEAF
    )
    scar = random_colour(rng, (0.08, 0.2), (0.2, 0.6), (0.3, 0.8))
    tips = ends + directions * 0.001
    solids.add_rods(ends[kept], tips[kept], 0.9 * radii[kept], Paint(scar, scar), kinds=Kind.LEAF)
