"""Solids and paints for trusses and foliage."""

from __future__ import annotations

import colorsys
from dataclasses import dataclass, field

import numpy as np

from pcc_ensemble_ros.simulation.geometry import (
    cross,
    frames_along,
    log_uniform,
    random_directions,
    unit,
)
from pcc_ensemble_ros.simulation.solids import (
    BLADE,
    RIBBED,
    SHOULDERED,
    SPHERE,
    VEINED,
    Kind,
    Paint,
    Solids,
)
from pcc_ensemble_ros.simulation.truss import Organ, Truss

_RIPENESS_STAGES = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
RIPENESS_COLOURS = np.array(
    [
        [0.40, 0.60, 0.22],
        [0.62, 0.68, 0.25],
        [0.86, 0.72, 0.18],
        [0.93, 0.47, 0.12],
        [0.90, 0.24, 0.09],
        [0.78, 0.09, 0.07],
    ]
)


def random_colour(
    rng: np.random.Generator,
    hue: tuple[float, float] = (0, 1),
    saturation: tuple[float, float] = (0, 1),
    value: tuple[float, float] = (0.1, 1),
) -> np.ndarray:
    hsv = rng.uniform(*hue) % 1, rng.uniform(*saturation), rng.uniform(*value)
    return np.array(colorsys.hsv_to_rgb(*hsv))


def _skin(ripeness: np.ndarray, palette: np.ndarray) -> np.ndarray:
    return np.stack([np.interp(ripeness, _RIPENESS_STAGES, c) for c in palette.T], -1)


@dataclass(frozen=True)
class Looks:
    ripeness: np.ndarray  # of each fruit
    stem_colour: np.ndarray
    calyces: bool
    palette: np.ndarray = field(default_factory=RIPENESS_COLOURS.copy)  # (6, 3) green to ripe
    sepal_stretch: float = 1.0
    ribbed: bool = False

    @classmethod
    def random(cls, rng: np.random.Generator, fruits: int, foliage: np.ndarray | None) -> Looks:
        """A truss ripens from its base to its tip, and on the plant its stem matches the leaves."""
        base = rng.choice([rng.uniform(0, 0.3), rng.uniform(0.3, 1), rng.uniform(0.8, 1.05)])
        lag = rng.uniform(0, 0.6) * rng.random() * np.linspace(0, 1, fruits)
        ripeness = (base - lag + rng.normal(size=fruits) * 0.03).clip(0, 1)
        if foliage is not None and rng.random() < 0.6:
            return cls(ripeness, foliage * rng.uniform(0.85, 1.4), rng.random() < 0.65)
        faded = random_colour(rng, (0.09, 0.33), (0.25, 0.75), (0.25, 0.75))
        return cls(ripeness, faded, rng.random() < 0.88)


def add_truss(
    rng: np.random.Generator, solids: Solids, truss: Truss, looks: Looks, first_part: int
) -> None:
    """Node i is drawn as part `first_part + i`; a fruit's calyx and stalk join its pedicel."""
    ripeness, green = looks.ripeness, looks.stem_colour
    tint = rng.uniform(0.75, 1.1) * np.exp(rng.normal(size=3) * [0.04, 0.08, 0.25])
    pale = rng.uniform(0, 0.15) * rng.random()
    shoulder = (
        _skin(ripeness - rng.uniform(0, 0.35) * rng.random(), looks.palette) * tint + 2 * pale
    )
    sharpness = log_uniform(rng, 8, 200)
    gloss = log_uniform(rng, 0.1, 1.5) * (sharpness / 30) ** 0.6
    pattern = RIBBED if looks.ribbed else SHOULDERED
    skin = Paint(
        _skin(ripeness, looks.palette) * tint + pale, shoulder, pattern, 90, gloss, sharpness
    )
    solids.add(SPHERE, truss.centres, truss.fruit_axes, skin, first_part + truss.fruits, Kind.FRUIT)

    bark = Paint(green, green * rng.uniform(0.6, 1.3), frequency=150)
    links = np.arange(len(truss.parents))
    links[truss.fruits] = truss.parents[truss.fruits]
    solids.add_rods(*truss.stem_links(), bark, first_part + links[1:], link_kinds(truss))
    if looks.calyces:
        _add_calyces(rng, solids, truss, bark, first_part, looks.sepal_stretch)


def link_kinds(truss: Truss) -> np.ndarray:
    """The `Kind` of each of `Truss.stem_links`."""
    return Kind.PEDUNCLE + np.minimum(truss.organs[1:], Organ.PEDICEL)


def _add_calyces(
    rng: np.random.Generator,
    solids: Solids,
    truss: Truss,
    paint: Paint,
    first_part: int,
    stretch: float,
) -> None:
    sepals = int(rng.integers(5, 7))
    fruit = np.repeat(np.arange(len(truss.fruits)), sepals)
    count = len(fruit)
    angle = 2 * np.pi * np.arange(count) / sepals + rng.normal(size=count) * 0.2 + fruit
    lift = rng.uniform(-0.3, 0.5) + rng.normal(size=count) * 0.2
    axes = truss.fruit_axes[fruit]
    outward = unit(np.einsum("nij,jn->ni", axes, np.stack([np.cos(angle), np.sin(angle), lift])))
    half = rng.uniform(0.003, 0.007) + truss.diameters[fruit] * rng.uniform(0, 0.12)
    half = (half * rng.uniform(0.6, 1.25, count))[:, None]
    extents = half[:, None] * np.array([rng.uniform(0.1, 0.26), 0.1, stretch])
    centres = truss.centres[fruit] + 1.03 * axes[:, :, 2] + outward * half * stretch * 0.85
    frames = frames_along(outward, cross(outward, axes[:, :, 2]))
    parts = first_part + truss.parents[truss.fruits][fruit]
    solids.add(SPHERE, centres, frames * extents, paint, parts, Kind.PEDICEL)


def add_leaves(
    rng: np.random.Generator, solids: Solids, centres: np.ndarray, green: np.ndarray, size: float
) -> None:
    """Leaflets about `2 * size` long: toothed troughs, or smooth and rounded."""
    count = len(centres)
    shape = BLADE if rng.random() < 0.55 else SPHERE
    normals = random_directions(rng, count) + np.array([0, 0, rng.uniform(0, 1.5)])
    bulge = rng.uniform(0.03, 0.3) if shape == BLADE else log_uniform(rng, 0.01, 0.12)
    extents = np.stack([np.ones(count), rng.uniform(0.3, 0.75, count), np.full(count, bulge)], -1)
    extents *= size * rng.uniform(0.55, 1.3, (count, 1))
    axes = frames_along(normals, random_directions(rng, count)) * extents[:, None]
    colours = green * rng.uniform(0.6, 1.3, (count, 1)) * np.exp(rng.normal(size=(count, 3)) * 0.06)
    withered = rng.random(count) < 0.04 * rng.random()
    colours[withered] = random_colour(rng, (0.07, 0.18), (0.4, 0.8), (0.4, 0.8))
    veins = colours * (1 + 0.5 * rng.random() ** 2)
    paint = Paint(colours, veins, VEINED, 80, log_uniform(rng, 0.02, 0.5), log_uniform(rng, 5, 60))
    solids.add(shape, centres, axes, paint, kinds=Kind.LEAF)


def add_vine(
    rng: np.random.Generator,
    solids: Solids,
    through: np.ndarray,
    direction: np.ndarray,
    length: float,
    radius: float,
    green: np.ndarray,
    kind: Kind = Kind.STEM,
) -> np.ndarray:
    """A wandering stalk centred on `through`. Returns its joints."""
    steps = unit(direction + rng.normal(size=(12, 3)) * rng.uniform(0, 0.15)) * length / 12
    joints = np.cumsum(steps, axis=0)
    joints += through - joints[6]
    colour = green * rng.uniform(0.8, 1.4)
    paint = Paint(colour, colour * rng.uniform(0.7, 1.2), frequency=log_uniform(rng, 50, 400))
    solids.add_rods(joints[:-1], joints[1:], radius, paint, kinds=kind)
    return joints
