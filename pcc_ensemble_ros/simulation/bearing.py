"""Grows trusses out of a stem, among the stems and fruit that are already there."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from pcc_ensemble_ros.simulation.geometry import (
    ease,
    frames_along,
    headings,
    log_uniform,
    unit,
    walk,
)
from pcc_ensemble_ros.simulation.scenes import Stalk
from pcc_ensemble_ros.simulation.settling import settle
from pcc_ensemble_ros.simulation.truss import Organ, Truss, Variety

MOST_FRUITS = 30
_PEDUNCLE_LINKS = 7
_SMALLEST_FRUIT = 0.012
_LONGEST_RACHIS = 0.32
_ATTEMPTS = 8
_SETTLING_STEPS = (6, 50)  # a truss is grown in its hanging shape, so few are needed
_LOWEST = 0.04  # metres above the floor
_DOWN = np.array([0, 0, -1.0])


@dataclass(frozen=True)
class Habit:
    """How a crop's trusses grow. Lengths are in metres, angles in radians."""

    variety: Variety
    rise: float  # of a peduncle where it leaves the stem
    forking: float  # chance that a truss forks
    sag: float  # of pedicels, from 0 for straight
    zigzag: float  # of the rachis
    squeeze: float = 0.0  # share of its radius by which a fruit may press into its neighbours

    @classmethod
    def random(cls, rng: np.random.Generator) -> Habit:
        # Half of `Variety`'s draws are cherries, which is too many for a crop.
        varieties = [Variety.random(rng, hanging=True) for _ in range(rng.integers(1, 3))]
        variety = max(varieties, key=lambda each: each.diameter)
        most = np.clip(0.6 / variety.diameter - 2, 5, 22)
        pedicel = rng.uniform(0.02, 0.04) if rng.random() < 0.35 else rng.uniform(0.009, 0.022)
        variety = replace(
            variety,
            fruits=int(rng.uniform(max(0.3 * most, 3), most + 1)),
            internode=variety.diameter * rng.uniform(0.33, 0.8),
            pedicel=pedicel + 0.08 * variety.diameter,
            peduncle=log_uniform(rng, 0.035, 0.16),
            stem_radius=log_uniform(rng, 0.0013, 0.0032) + 0.012 * variety.diameter,
            spiral=rng.random() < 0.2,
        )
        return cls(
            variety,
            rise=rng.uniform(0, 1),
            forking=rng.choice([0.03, 0.25, 0.8], p=[0.5, 0.35, 0.15]),
            sag=rng.uniform(0.1, 1.8),
            zigzag=rng.uniform(0, 0.35),
            squeeze=rng.uniform(0.15, 0.55) * (rng.random() < 0.2),
        )

    def compact(self, rng: np.random.Generator) -> Habit:
        """A few fruits on long pedicels, close to the stem."""
        variety = replace(
            self.variety,
            fruits=int(rng.integers(4, 10)),
            internode=self.variety.diameter * rng.uniform(0.25, 0.6),
            pedicel=rng.uniform(0.012, 0.045),
            peduncle=rng.uniform(0.028, 0.06),
            stem_radius=min(self.variety.stem_radius, rng.uniform(0.0015, 0.0032)),
        )
        squeeze = rng.uniform(0.15, 0.55) * (rng.random() < 0.6)
        return replace(self, variety=variety, forking=0.03, squeeze=squeeze)


def _peduncle(
    rng: np.random.Generator, habit: Habit, stem: Stalk, joint: int, others: np.ndarray
) -> tuple[np.ndarray, float] | None:
    """The joints and last azimuth of an arch from the stem's surface that misses `others`."""
    tangent = unit(stem.joints[joint + 1] - stem.joints[joint - 1])
    along = np.linspace(0, 1, _PEDUNCLE_LINKS)
    for _ in range(_ATTEMPTS):
        length = np.clip(habit.variety.peduncle * np.exp(rng.normal() * 0.3), 0.03, 0.2)
        if rng.random() < 0.06:
            length = rng.uniform(0.015, 0.03)
        # Growers turn most trusses to the aisle.
        azimuth = rng.normal(-np.pi / 2, 1) if rng.random() < 0.5 else rng.uniform(0, 2 * np.pi)
        azimuths = azimuth + rng.normal() * 0.35 * along
        first = min(habit.rise + rng.normal() * 0.25, 1.15)
        last = rng.uniform(-1.4, -0.2) * min(length / 0.06, 1)
        bend = ease((along - rng.uniform(0.3, 0.7)) / rng.uniform(0.35, 1.5) + 0.5)
        directions = headings(azimuths, first + (last - first) * bend)
        outward = directions[0] - tangent * (directions[0] @ tangent)
        start = stem.joints[joint] + unit(outward) * stem.radii[joint]
        joints = walk(start, directions * length / _PEDUNCLE_LINKS)
        hanging = joints[-1] + 0.005 * directions[-1] + np.outer(np.arange(1, 8) * 0.02, _DOWN)
        path = np.concatenate([joints[-4:], hanging])
        gaps = cdist(path, others[:, :3]) - others[:, 3]
        if np.linalg.norm(outward) > 0.4 and gaps.min() > habit.variety.stem_radius + 0.002:
            return joints, azimuths[-1]
    return None


def _branch(
    rng: np.random.Generator,
    habit: Habit,
    truss: Truss,
    root: int,
    heading: tuple[float, float],
    sizes: np.ndarray,
    lead: float,
) -> Truss:
    """`truss` with a rachis from node `root` that bears fruit of the radii `sizes`.

    It sets out at the azimuth and elevation `heading`. Its first pedicel is `lead` metres on.
    """
    variety = habit.variety
    count = len(sizes)
    internode = min(variety.internode * sizes.max() * 2 / variety.diameter, _LONGEST_RACHIS / count)
    lengths = max(internode, 0.008) * rng.uniform(0.8, 1.2, count)
    lengths[0] = lead
    azimuth, first = heading
    last = rng.uniform(-1.57, -1.15) if rng.random() < 0.85 else rng.uniform(-1.2, -0.5)
    elevations = last + (first - last) * np.exp(-np.cumsum(lengths) / rng.uniform(0.015, 0.07))
    directions = headings(azimuth, elevations)
    sides = (-1.0) ** (np.arange(count) + rng.integers(2))
    angles = np.arange(count) * 2.4 if variety.spiral else sides * variety.spread
    angles = angles + rng.normal(size=count) * 2 * variety.disorder + rng.normal() * 0.7
    frames = frames_along(directions, headings(azimuth, elevations + np.pi / 2))
    outward = np.einsum("nij,nj->ni", frames, headings(angles, variety.lean))
    steps = unit(directions + habit.zigzag * outward) * lengths[:, None]
    rachis = walk(truss.positions[root], steps)[1:]

    # Each pedicel has three links, which sag more and more; the last ends in the fruit's centre.
    equators = sizes / variety.elongation ** (1 / 3)
    poles = equators * variety.elongation
    reaches = np.outer(variety.pedicel * rng.uniform(0.75, 1.25, count), [0.38, 0.32, 0.3])
    reaches[:, 2] += poles
    sagging = outward[:, None] + np.outer([0, 0.4, 1], _DOWN) * habit.sag
    sagging = unit(sagging + rng.normal(size=(count, 3, 3)) * variety.disorder)
    positions = walk(rachis, sagging * reaches[..., None])

    thickness = truss.radii[root, 0] * np.linspace(0.95, rng.uniform(0.45, 0.8), count)
    stalk = np.maximum(thickness * rng.uniform(0.5, 0.8), 0.0007)
    radii = np.stack([thickness, stalk, stalk * rng.uniform(1, 1.35), equators], axis=1)
    radii = np.stack([radii, radii], axis=-1)
    radii[:, 3, 1] = poles
    nodes = len(truss.parents) + np.arange(4 * count).reshape(count, 4)
    parents = nodes - 1
    parents[:, 0] = np.append(root, nodes[:-1, 0])
    organs = np.tile([Organ.RACHIS, Organ.PEDICEL, Organ.PEDICEL, Organ.FRUIT], count)
    grown = Truss(
        np.concatenate([truss.positions, positions.reshape(-1, 3)]),
        np.append(truss.parents, parents),
        np.concatenate([truss.radii, radii.reshape(-1, 2)]),
        np.append(truss.organs, organs),
    )
    return grown if lead else without(grown, nodes[0, :1])


def without(truss: Truss, nodes: np.ndarray) -> Truss:
    """`truss` less `nodes`, no two of them linked. Their parents adopt their children."""
    kept = np.ones(len(truss.parents), bool)
    kept[nodes] = False
    parents = np.where(kept[truss.parents], truss.parents, truss.parents[truss.parents])
    parents = (np.cumsum(kept) - 1)[parents[kept]]
    return Truss(truss.positions[kept], parents, truss.radii[kept], truss.organs[kept])


def squeezed(truss: Truss, squeeze: float) -> Truss:
    """With only the core of each fruit, which nothing may enter."""
    shrinking = 1 - squeeze * (truss.organs == Organ.FRUIT)
    return replace(truss, radii=truss.radii * shrinking[:, None])


def _settled(truss: Truss, habit: Habit, obstacles: np.ndarray) -> Truss:
    """The (M, 4) `obstacles` join the tree as nodes that cannot move."""
    variety = habit.variety
    radii = squeezed(truss, habit.squeeze).radii
    gaps = cdist(obstacles[:, :3], truss.centres).min(1) - obstacles[:, 3]
    near = obstacles[gaps < truss.radii.max() + 0.02]
    mobility = np.array([0, 0.15, 0.6, 1.0])[truss.organs]  # by `Organ`
    blank = np.zeros(len(near), int)
    # Only nodes collide, so they swell to keep fruit off the links between them as well.
    swelling = (truss.organs <= Organ.RACHIS) * variety.internode**2 / (4 * variety.diameter)
    positions = settle(
        np.concatenate([truss.positions, near[:, :3]]),
        np.append(truss.parents, blank),
        np.concatenate([radii + swelling[:, None], near[:, [3, 3]]]),
        np.append(truss.organs == Organ.FRUIT, blank > 0),
        np.append(mobility, blank),
        variety.stiffness,
        _DOWN * variety.diameter * 0.01,
        _LOWEST,
        *_SETTLING_STEPS,
    )
    return replace(truss, positions=positions[: len(mobility)])


def bear_truss(
    rng: np.random.Generator,
    habit: Habit,
    stem: Stalk,
    joint: int,
    growth: float,
    obstacles: np.ndarray,
) -> Truss | None:
    """A truss from a joint of `stem`, with fruit at a share `growth` of its full size.

    Its fruit is pushed out of the (M, 4) centres and radii of `obstacles` as far as it will go.
    None if there is no room for its peduncle.
    """
    variety = habit.variety
    obstacles = obstacles[cdist(stem.joints[joint, None], obstacles[:, :3])[0] < 0.6]
    arch = _peduncle(rng, habit, stem, joint, obstacles)
    if arch is None:
        return None
    joints, azimuth = arch
    radius = np.clip(variety.stem_radius * rng.uniform(0.85, 1.15), 0.00125, 0.004)
    radii = np.full((len(joints), 2), min(radius, 0.85 * stem.radii[joint]))
    parents = np.maximum(np.arange(len(joints)) - 1, 0)
    truss = Truss(joints, parents, radii, np.full(len(joints), Organ.PEDUNCLE))

    branches = 1 + (rng.random() < habit.forking) * int(rng.integers(1, 3))
    fruits = variety.fruits * rng.uniform(0.65, 1.25) * branches**0.5
    count = max(int(min(fruits, MOST_FRUITS) / branches), 1)
    if rng.random() < 0.04:
        count = int(rng.integers(1, 3))
    elevation = np.arcsin(unit(joints[-1] - joints[-2])[2])
    root = len(joints) - 1
    splay = rng.uniform(0.6, 1.4)
    for branch in range(branches):
        taper = 1 - (variety.taper + 0.4 * (1 - growth)) * np.linspace(0, 1, count) ** 2
        diameters = (
            variety.diameter
            * growth
            * taper
            * (1 + variety.size_jitter * rng.uniform(-1, 1, count))
        )
        sizes = np.maximum(diameters, _SMALLEST_FRUIT) / 2
        heading = (azimuth, elevation)
        lead = 0.0
        if branches > 1:
            heading = (azimuth + splay * (2 * branch / (branches - 1) - 1), rng.uniform(-0.6, 0.3))
            lead = rng.uniform(0.015, 0.035)
        truss = _branch(rng, habit, truss, root, heading, sizes, lead)
    return _settled(truss, habit, obstacles)
