"""A truss: fruit on pedicels along a rachis, grown at random and settled under gravity."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from pcc_ensemble_ros.simulation.geometry import (
    frames_along,
    log_uniform,
    random_directions,
    unit,
)
from pcc_ensemble_ros.simulation.settling import settle

_SETTLING_STEPS = (60, 400)  # to sag, and at most to separate


class Organ(IntEnum):
    PEDUNCLE = 0  # the stalk before the first fruit, where a harvester cuts
    RACHIS = 1
    PEDICEL = 2
    FRUIT = 3


@dataclass(frozen=True)
class Variety:
    """What a truss grows from. Lengths are in metres, angles in radians."""

    fruits: int = 5
    diameter: float = 0.06
    size_jitter: float = 0.05
    taper: float = 0.0  # how much smaller the last fruit is than the first
    elongation: float = 0.9  # pole over equator: under 1 is oblate, over 1 plum
    internode: float = 0.032
    pedicel: float = 0.022
    peduncle: float = 0.05
    stem_radius: float = 0.003
    spread: float = 1.1  # of each row of fruit from straight below the rachis
    spiral: bool = False
    lean: float = 0.2  # of pedicels towards the tip
    disorder: float = 0.08
    missing: float = 0.0  # chance that a pedicel has lost its fruit
    forked: bool = False
    stiffness: float = 0.5

    @classmethod
    def random(cls, rng: np.random.Generator, hanging: bool) -> Variety:
        """Anything from cherry to beef. Harvested trusses are cut short and lose more fruit."""
        cherry = rng.random() < 0.5
        diameter = rng.uniform(0.02, 0.036) if cherry else log_uniform(rng, 0.03, 0.09)
        most = int(np.clip(0.42 / diameter, 5, 14))
        gappy = rng.random() < (0.12 if hanging else 0.25)
        return cls(
            fruits=int(rng.integers(1, 4) if rng.random() < 0.08 else rng.integers(3, most + 1)),
            diameter=diameter,
            size_jitter=rng.uniform(0.01, 0.12),
            taper=rng.uniform(0, 0.3) * (rng.random() < 0.6),
            elongation=rng.uniform(0.75, 1.45) if rng.random() < 0.3 else rng.uniform(0.86, 1.08),
            internode=diameter * (rng.uniform(0.7, 1.2) if gappy else rng.uniform(0.4, 0.75)),
            pedicel=rng.uniform(0.004, 0.02) + diameter * rng.uniform(0, 0.12),
            peduncle=rng.uniform(0.02, 0.1) if hanging else log_uniform(rng, 0.006, 0.07),
            stem_radius=rng.uniform(0.0013, 0.0038) + 0.015 * diameter * rng.random(),
            spread=rng.uniform(0.6, 1.65),
            spiral=rng.random() < 0.08,
            lean=rng.uniform(-0.1, 0.6),
            disorder=log_uniform(rng, 0.03, 0.22 if hanging else 0.33),
            missing=rng.uniform(0.1, 0.35) * (rng.random() < (0.1 if hanging else 0.3)),
            forked=rng.random() < (0.08 if hanging else 0.2),
            stiffness=log_uniform(rng, 0.15, 0.9),
        )


@dataclass(frozen=True)
class Truss:
    """A tree of nodes, each after its parent. Node 0 is the peduncle's base or cut end."""

    positions: np.ndarray  # (N, 3)
    parents: np.ndarray  # (N,)
    radii: np.ndarray  # (N, 2) at the equator and the pole; equal for stem
    organs: np.ndarray  # (N,) of the fruit, or of the link from a node to its parent

    @cached_property
    def fruits(self) -> np.ndarray:
        return np.flatnonzero(self.organs == Organ.FRUIT.value)

    @property
    def centres(self) -> np.ndarray:
        return self.positions[self.fruits]

    @property
    def diameters(self) -> np.ndarray:
        """Of the spheres of equal volume."""
        equator, pole = self.radii[self.fruits].T
        return 2 * np.cbrt(equator**2 * pole)

    @cached_property
    def fruit_axes(self) -> np.ndarray:
        """(F, 3, 3) matrices that stretch the unit sphere to each fruit; z points at the calyx."""
        poles = self.positions[self.parents[self.fruits]] - self.centres
        return frames_along(poles) * self.radii[self.fruits][:, None, [0, 0, 1]]

    @cached_property
    def joints(self) -> np.ndarray:
        """(N,) the node of the rachis or peduncle that each node hangs from, or is."""
        joints = np.arange(len(self.parents))
        while (hanging := self.organs[joints] >= Organ.PEDICEL).any():
            joints = np.where(hanging, self.parents[joints], joints)
        return joints

    def stem_links(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Start, end and radius of the link into each node after the first, cut at the skin."""
        starts, ends = self.positions[self.parents[1:]], self.positions[1:].copy()
        radii = self.radii[1:, 0].copy()
        ends[self.fruits - 1] += 0.97 * self.fruit_axes[:, :, 2]
        radii[self.fruits - 1] = self.radii[self.parents[self.fruits], 0]
        return starts, ends, radii

    def moved(self, offset: np.ndarray, rotation: np.ndarray | None = None) -> Truss:
        turned = self.positions if rotation is None else self.positions @ rotation.T
        return replace(self, positions=turned + offset)

    def surface(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """(count, 3) points spread by area over fruit and stem."""
        starts, ends, radii = self.stem_links()
        axes, diameters = self.fruit_axes, self.diameters
        lengths = np.linalg.norm(ends - starts, axis=1)
        areas = np.concatenate([np.pi * diameters**2, 2 * np.pi * radii * lengths])
        chosen = rng.choice(len(areas), 2 * count, p=areas / areas.sum())
        fruit, link = chosen[chosen < len(axes)], chosen[chosen >= len(axes)] - len(axes)
        directions = random_directions(rng, len(fruit))
        skin = self.centres[fruit] + np.einsum("nij,nj->ni", axes[fruit], directions)
        around = unit(np.cross((ends - starts)[link], random_directions(rng, len(link))))
        bark = starts[link] + (ends - starts)[link] * rng.random((len(link), 1))
        points = np.concatenate([skin, bark + around * radii[link, None]])
        # Stretching a sphere crowds its flat sides; this weight undoes that.
        stretch = directions / np.linalg.norm(axes[fruit], axis=1) * diameters[fruit, None] / 2
        weights = np.concatenate([np.linalg.norm(stretch, axis=1), np.ones(len(link))])
        keep = rng.choice(len(points), count, replace=False, p=weights / weights.sum())
        return points[keep].astype(np.float32)


@dataclass
class _Shoot:
    """A truss while it grows, along x with its fruit towards -z."""

    rng: np.random.Generator
    variety: Variety
    nodes: list[tuple[np.ndarray, int, tuple[float, float], Organ]] = field(default_factory=list)

    def extend(
        self, parent: int, step: np.ndarray, radius: float, organ: Organ, elongation: float = 1.0
    ) -> int:
        equator = radius / elongation ** (1 / 3)
        origin = self.nodes[parent][0] if self.nodes else np.zeros(3)
        self.nodes.append((origin + step, parent, (equator, equator * elongation), organ))
        return len(self.nodes) - 1

    def wobble(self, direction: np.ndarray, amount: float = 1.0) -> np.ndarray:
        return unit(direction + self.rng.normal(size=3) * self.variety.disorder * amount)

    def branch(self, node: int, heading: np.ndarray, count: int) -> None:
        rng, variety = self.rng, self.variety
        curl = rng.normal(size=3) * variety.disorder * np.array([0, 0.5, 0.2])
        side, thinning = rng.choice([-1, 1]), rng.uniform(0.1, 0.5)
        stalk = rng.uniform(0.4, 0.75)
        for index in range(count):
            age = index / max(count - 1, 1)
            radius = variety.stem_radius * (1 - thinning * age)
            side = -side
            angle = index * 2.4 if variety.spiral else side * variety.spread
            outward = frames_along(heading, np.array([0, 0, -1.0])) @ [
                np.cos(angle),
                np.sin(angle),
                variety.lean,
            ]
            bare = index > 0 and rng.random() < variety.missing
            self.bear(node, self.wobble(outward), stalk * radius, age, bare)
            heading = unit(heading + curl)
            if index < count - 1 or rng.random() < 0.4:
                length = variety.internode * (1 + variety.disorder * rng.uniform(-1.5, 1.5))
                node = self.extend(node, self.wobble(heading, 0.6) * length, radius, Organ.RACHIS)

    def bear(self, node: int, outward: np.ndarray, radius: float, age: float, bare: bool) -> None:
        variety = self.variety
        knuckle = self.extend(node, outward * 0.6 * variety.pedicel, radius, Organ.PEDICEL)
        if bare:
            return
        scale = (1 - variety.taper * age) * (1 + variety.size_jitter * self.rng.uniform(-1, 1))
        size = scale * variety.diameter / 2
        droop = self.wobble(outward + np.array([0, 0, -1.5 * np.cos(variety.spread) ** 2]))
        reach = 0.4 * variety.pedicel + size * variety.elongation ** (2 / 3)
        self.extend(knuckle, droop * reach, size, Organ.FRUIT, variety.elongation)


def grow_truss(rng: np.random.Generator, variety: Variety, hanging: bool) -> Truss:
    """A settled truss with z up: hanging from the origin, or lying on the plane z = 0."""
    shoot = _Shoot(rng, variety)
    heading = np.array([1.0, 0.0, 0.0])
    node = shoot.extend(0, np.zeros(3), variety.stem_radius, Organ.PEDUNCLE)
    for _ in range(3):
        step = shoot.wobble(heading) * variety.peduncle / 3
        node = shoot.extend(node, step, variety.stem_radius, Organ.PEDUNCLE)
    second = variety.fruits // 2 if variety.forked else 0
    shoot.branch(node, heading, variety.fruits - second)
    if second:
        angle = rng.uniform(0.7, 2.2) * rng.choice([-1, 1])
        heading = np.array([np.cos(angle), np.sin(angle), 0.0])
        node = shoot.extend(node, heading * variety.diameter, variety.stem_radius, Organ.RACHIS)
        shoot.branch(node, heading, second)
    rest, parents, radii, organs = (np.array(column) for column in zip(*shoot.nodes, strict=True))

    is_fruit = organs == Organ.FRUIT
    mobility = np.where(is_fruit, 1.0, 0.6)
    if hanging:
        pitch, roll = rng.uniform(0.6, 1.65), rng.normal() * 0.9
        mobility[:2] = 0
    else:
        pitch, roll = 0.0, rng.normal() * 0.15 + np.pi * (rng.random() < 0.12)
    along = np.array([np.cos(pitch), 0, -np.sin(pitch)])
    sideways = np.array([np.sin(roll) * np.sin(pitch), np.cos(roll), np.sin(roll) * np.cos(pitch)])
    rest = rest @ np.stack([along, sideways, np.cross(along, sideways)])
    if not hanging:
        rest[:, 2] -= (rest[:, 2] - radii[:, 0]).min()
    fall = np.array([0, 0, -variety.diameter * log_uniform(rng, 0.001, 0.012)])
    floor = -np.inf if hanging else 0.0
    positions = settle(
        rest, parents, radii, is_fruit, mobility, variety.stiffness, fall, floor, *_SETTLING_STEPS
    )
    return Truss(positions, parents, radii, organs)
