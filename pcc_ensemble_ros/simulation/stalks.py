"""Main stems and side shoots, with the twine and clips that hold them up."""

from __future__ import annotations

import numpy as np

from pcc_ensemble_ros.simulation.geometry import ease, frames_along, headings, log_uniform, walk
from pcc_ensemble_ros.simulation.scenes import Stalk
from pcc_ensemble_ros.simulation.solids import MOTTLED, SPHERE, Kind, Paint, Solids

LINK = 0.03  # metres between a stalk's joints
_WIRE_HEIGHT = 3.2


def _stalk(
    rng: np.random.Generator, start: np.ndarray, directions: np.ndarray, radius: float, tip: float
) -> Stalk:
    """Follows (K, 3) `directions`, turning a little at each leaf, and thins to a share `tip`."""
    count = len(directions)
    zigzag = np.repeat(rng.normal(size=(count, 3)), 3, axis=0)[:count] * rng.uniform(0.01, 0.12)
    steps = directions + zigzag
    steps *= LINK / np.linalg.norm(steps, axis=1, keepdims=True)
    taper = 1 - (1 - tip) * np.linspace(0, 1, count + 1) ** 3
    knots = 1 + rng.normal(size=count + 1) * rng.uniform(0, 0.035)
    return Stalk(walk(start, steps), radius * taper * knots)


def grow_stem(
    rng: np.random.Generator,
    foot: np.ndarray,
    length: float,
    radius: float,
    lean: float,
    layered: float,
) -> Stalk:
    """A stem that lies along x for about `layered` metres, then climbs `lean` from upright.

    It starts to climb above `foot`.
    """
    along = np.arange(0, length + layered, LINK)
    sway = rng.uniform(0, 0.15) * np.sin(along * rng.uniform(3, 9) + rng.uniform(0, 6.3, (2, 1)))
    lying = 1 - ease((along - layered) / 0.35 + 0.5) if layered else 0
    tilt = lean + (np.copysign(1.5, lean) - lean) * lying + sway[0]
    directions = np.stack([np.sin(tilt), sway[1] + rng.normal() * 0.04, np.cos(tilt)], axis=1)
    return _stalk(rng, foot - [np.copysign(layered, lean), 0, 0], directions, radius, 0.6)


def grow_side_shoot(rng: np.random.Generator, stem: Stalk, vigorous: bool, girth: float) -> Stalk:
    """A shoot that leaves `stem` and turns upward. A vigorous one is a second head.

    `girth` scales its thickness.
    """
    joint = int(rng.uniform(0.2, 0.75) * len(stem.joints))
    length = rng.uniform(0.4, 0.9) if vigorous else rng.uniform(0.06, 0.3)
    along = np.arange(0, length, LINK)
    first = rng.uniform(0.2, 1.1)
    elevations = first + (rng.uniform(1, 1.5) - first) * ease(along / rng.uniform(0.1, 0.5))
    share = rng.uniform(0.65, 0.95) if vigorous else rng.uniform(0.3, 0.65)
    directions = headings(rng.uniform(0, 2 * np.pi), elevations)
    return _stalk(rng, stem.joints[joint], directions, stem.radii[joint] * share * girth, 0.6)


def add_stalk(rng: np.random.Generator, solids: Solids, stalk: Stalk, green: np.ndarray) -> None:
    """The older end may be woody."""
    joints, radii = stalk
    woody = np.linspace(rng.random() ** 3, 0, len(joints))[:, None]
    colours = (green + (np.array([0.5, 0.44, 0.26]) - green) * woody) * rng.uniform(0.85, 1.15)
    mottle = rng.uniform(0.7, 1.25)
    frequency = log_uniform(rng, 40, 400)
    paint = Paint(
        colours[1:], colours[1:] * mottle, MOTTLED, frequency, log_uniform(rng, 0.02, 0.2)
    )
    solids.add_rods(joints[:-1], joints[1:], (radii[:-1] + radii[1:]) / 2, paint, kinds=Kind.STEM)
    tip = Paint(colours[-1], colours[-1])
    solids.add(SPHERE, joints[-1], np.eye(3) * radii[-1], tip, kinds=Kind.STEM)


def _around(stalk: Stalk, places: np.ndarray, angles: np.ndarray, gap: float) -> np.ndarray:
    """Points `gap` off the stalk's surface, at `places` counted in joints."""
    joint = places.astype(int)
    links = stalk.joints[joint + 1] - stalk.joints[joint]
    frames = frames_along(links, np.array([0, 1.0, 0]))
    outward = np.einsum("nij,nj->ni", frames, headings(angles, 0.0))
    middles = stalk.joints[joint] + links * (places - joint)[:, None]
    return middles + outward * (stalk.radii[joint, None] + gap)


def add_twine(rng: np.random.Generator, solids: Solids, stem: Stalk, colour: np.ndarray) -> None:
    """Twine that winds up the stem, or runs beside it, and goes on to the wire."""
    radius = rng.uniform(0.0006, 0.0015)
    places = np.arange(0, len(stem.joints) - 1, 0.75)
    turns = rng.uniform(2, 5) * (rng.random() < 0.7)  # in a metre
    angles = rng.uniform(0, 2 * np.pi) + 2 * np.pi * turns * LINK * places
    path = _around(stem, places, angles, radius if turns else rng.uniform(0.002, 0.008))
    path = np.concatenate([path, np.linspace(path[-1], [*path[-1, :2], _WIRE_HEIGHT], 6)[1:]])
    solids.add_rods(path[:-1], path[1:], radius, Paint(colour, colour * 0.8, frequency=500))


def add_clips(rng: np.random.Generator, solids: Solids, stem: Stalk, colour: np.ndarray) -> None:
    """Plastic rings around the stem."""
    sides = 8
    places = np.arange(rng.uniform(0, 8), len(stem.joints) - 1, rng.uniform(7, 15))
    angles = np.tile(np.linspace(0, 2 * np.pi, sides + 1), len(places))
    rings = _around(stem, np.repeat(places, sides + 1), angles, rng.uniform(0.003, 0.007))
    rings = rings.reshape(-1, sides + 1, 3)
    starts = rings[:, :-1].reshape(-1, 3)
    ends = rings[:, 1:].reshape(-1, 3)
    solids.add_rods(starts, ends, rng.uniform(0.0012, 0.0028), Paint(colour, colour, gloss=0.3))
