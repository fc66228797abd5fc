"""What a greenhouse holds besides plants: gutters, pipes, floor, walls, balls and a gripper."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.simulation.crop import ROW_LENGTH
from pcc_ensemble_ros.simulation.foliage import Foliage, add_compound_leaves
from pcc_ensemble_ros.simulation.geometry import frames_along, headings, log_uniform
from pcc_ensemble_ros.simulation.plants import random_colour
from pcc_ensemble_ros.simulation.solids import (
    BOX,
    CREASED,
    MOTTLED,
    SLOTTED,
    SPHERE,
    THICKET,
    Paint,
    Solids,
)

HOUSE = 5.0  # metres from the row's middle to the far sides of the house


def _add_block(solids: Solids, low: list[float], high: list[float], paint: Paint) -> None:
    solids.add(BOX, np.add(low, high) / 2, np.diag(np.subtract(high, low) / 2), paint)


def _add_pipe(
    solids: Solids, start: list[float], end: list[float], radius: float, paint: Paint
) -> None:
    joints = np.linspace(start, end, 9)  # short links cover fewer pixels each
    solids.add_rods(joints[:-1], joints[1:], radius, paint)


def _grey(rng: np.random.Generator, darkest: float = 0.3) -> np.ndarray:
    return random_colour(rng, saturation=(0, 0.12), value=(darkest, 0.95))


def add_gutter(rng: np.random.Generator, solids: Solids, bed: float, fruit: np.ndarray) -> None:
    """Wrapped slabs on a gutter, with heating pipes, all clear of the (F, 4) `fruit`."""
    end = ROW_LENGTH / 2
    middle = rng.uniform(0, 0.15)
    half = rng.uniform(0.07, 0.14)
    above = fruit[np.abs(fruit[:, 1] - middle) < half + 0.02 + fruit[:, 3]]
    top = (above[:, 2] - above[:, 3]).min(initial=bed)
    bottom = top - rng.uniform(0.07, 0.25)
    wrap = _grey(rng)
    foil = Paint(wrap, wrap * 0.85, CREASED, log_uniform(rng, 8, 40), log_uniform(rng, 0.05, 0.5))
    _add_block(solids, [-end, middle - half, bottom], [end, middle + half, top], foil)
    steel = _grey(rng)
    metal = Paint(steel, steel * 0.7, MOTTLED, 15, 0.4)
    half += 0.02
    _add_block(solids, [-end, middle - half, bottom - 0.04], [end, middle + half, bottom], metal)
    for y in (-0.55, 0.55) if rng.random() < 0.7 else ():
        _add_pipe(solids, [-end, y, 0.1], [end, y, 0.1], 0.025, metal)
    for _ in range(rng.integers(4)):
        y = rng.uniform(-0.1, 0.4)
        z = bed + rng.uniform(0, 1)
        radius = log_uniform(rng, 0.002, 0.022)
        if (np.hypot(fruit[:, 1] - y, fruit[:, 2] - z) > fruit[:, 3] + radius).all():
            colour = _grey(rng, 0.05)
            _add_pipe(solids, [-end, y, z], [end, y, z], radius, Paint(colour, colour, gloss=0.3))
    if rng.random() < 0.4:
        post = [rng.uniform(-end, end), rng.uniform(0.4, 0.6)]
        _add_pipe(solids, [*post, 0], [*post, 3.2], rng.uniform(0.015, 0.04), metal)


def add_floor(
    rng: np.random.Generator, solids: Solids, foliage: Foliage, fruit: np.ndarray
) -> None:
    """Foil, woven cloth or soil, with the leaves that were taken off."""
    colour = (
        _grey(rng, 0.2)
        if rng.random() < 0.6
        else random_colour(rng, (0.02, 0.12), (0.15, 0.5), (0.25, 0.7))
    )
    pattern = int(rng.choice([MOTTLED, CREASED, SLOTTED]))
    frequency = rng.uniform(50, 150) if pattern == SLOTTED else log_uniform(rng, 4, 50)
    paint = Paint(colour, colour * rng.uniform(0.5, 0.9), pattern, frequency)
    _add_block(solids, [-HOUSE, -HOUSE, -0.02], [HOUSE, HOUSE, 0], paint)
    count = int(log_uniform(rng, 3, 200))
    bases = rng.uniform([-1.3, -0.6, 0.015], [1.3, 1, 0.05], (count, 3))
    wilted = replace(
        foliage, green=foliage.green * rng.uniform(1, 1.3) + rng.uniform(0, 0.12), withered=0.2
    )
    add_compound_leaves(rng, solids, wilted, bases, np.ones(count), fruit, lying=True)


def add_roof(rng: np.random.Generator, solids: Solids) -> None:
    """Glazing bars, and the girders under them."""
    colour = _grey(rng, 0.5)
    paint = Paint(colour, colour)
    eaves = rng.uniform(3.3, 4.2)
    for x in np.arange(-HOUSE, HOUSE, rng.uniform(0.6, 1.1)):
        _add_pipe(solids, [x, -1, eaves + 1], [x, HOUSE, eaves], 0.02, paint)
    for y in np.arange(rng.uniform(0, 1), HOUSE, 1.6):
        _add_pipe(solids, [-HOUSE, y, eaves], [HOUSE, y, eaves], 0.05, paint)


def add_far_rows(
    rng: np.random.Generator, solids: Solids, green: np.ndarray, distance: float
) -> None:
    """Hedges that stand for the crop beyond `distance` and past the rows' ends."""
    green = green + (green.mean() - green) * rng.uniform(0, 0.5)  # haze
    lit = green * rng.uniform(1.1, 1.7) + rng.uniform(0, 0.15)
    paint = Paint(green * rng.uniform(0.35, 0.9), lit, THICKET, rng.uniform(10, 25), 0.0)
    height = rng.uniform(2, 3.2)
    _add_block(solids, [-HOUSE, distance, 0], [HOUSE, distance + 0.1, height], paint)
    for x in (-HOUSE, HOUSE):
        _add_block(solids, [x - 0.1, -HOUSE, 0], [x + 0.1, distance, height], paint)


def add_wall(rng: np.random.Generator, solids: Solids, distance: float) -> None:
    colour = _grey(rng) if rng.random() < 0.7 else random_colour(rng)
    paint = Paint(colour, colour * rng.uniform(0.85, 1), MOTTLED, log_uniform(rng, 2, 100), 0.02)
    _add_block(solids, [-HOUSE, distance, -HOUSE], [HOUSE, distance + 0.1, HOUSE], paint)


def add_balls(
    rng: np.random.Generator, solids: Solids, count: int, bed: float, plants: np.ndarray
) -> np.ndarray:
    """Up to `count` stemless balls, well clear of the (M, 4) spheres `plants`. Returns centres."""
    first = len(plants)
    for _ in range(count):
        radius = log_uniform(rng, 0.012, 0.045)
        centre = rng.uniform([-0.7, -0.35, bed + 0.1], [0.7, 0.1, bed + 1])
        if (cdist(centre[None], plants[:, :3]) - plants[:, 3]).min() < radius + 0.025:
            continue
        colour = _grey(rng, 0.85) if rng.random() < 0.3 else random_colour(rng, value=(0.3, 1))
        paint = Paint(
            colour, colour, gloss=log_uniform(rng, 0.02, 1), sharpness=log_uniform(rng, 5, 150)
        )
        solids.add(SPHERE, centre, np.eye(3) * radius, paint)
        plants = np.vstack([plants, [*centre, radius]])
    return plants[first:, :3]


def add_gripper(
    rng: np.random.Generator, solids: Solids, camera: Camera, fruit: np.ndarray
) -> None:
    """Two fingers that reach into the view, in the optical frame, short of the (F, 4) `fruit`."""
    angle = rng.normal(np.pi / 2, 0.2) if rng.random() < 0.7 else rng.uniform(0, 2 * np.pi)
    border = headings(angle, 0.0)
    size = np.array([camera.width, camera.height, 0])
    pixel = size * (0.5 + border * rng.uniform(0.1, 0.4)) + [0, 0, 1]
    room = (fruit[:, 2] - fruit[:, 3])[fruit[:, 2] > 0].min(initial=1) - 0.02
    tip = np.linalg.solve(camera.matrix, pixel) * np.clip(room, 0.1, rng.uniform(0.12, 0.3))
    frame = frames_along(np.array([0, 0, 1]) - border * rng.uniform(0.3, 1.2), border)
    _, across, forward = frame.T
    reddish = random_colour(rng, (-0.02, 0.1), (0.75, 1), (0.6, 1))
    colour = rng.choice([reddish, random_colour(rng), _grey(rng, 0.05)], p=[0.55, 0.25, 0.2])
    paint = Paint(colour, colour * 0.9, gloss=log_uniform(rng, 0.05, 0.8))
    thickness = rng.uniform(0.004, 0.011)
    length = rng.uniform(0.05, 0.1)
    opening = rng.uniform(0.012, 0.045)
    tips = tip + np.outer([-1, 1], across) * opening
    if rng.random() < 0.5:
        axes = frame * [thickness * rng.uniform(0.5, 1.5), thickness, length / 2]
        solids.add(BOX, tips - forward * length / 2, np.stack([axes, axes]), paint)
    else:
        solids.add_rods(tips - forward * length, tips, thickness, paint)
        pad = frame * thickness * rng.uniform(1.05, 1.6, 3)
        solids.add(SPHERE, tips, np.stack([pad, pad]), paint)
    body = _grey(rng, 0.05)
    axes = frame * [0.015, opening + 0.015, 0.04]
    solids.add(BOX, tip - forward * (length + 0.04), axes, Paint(body, body, gloss=0.3))
