"""Things that are not trusses, many of them red: packaging, bottles, floors and crates."""

from __future__ import annotations

import numpy as np

from pcc_ensemble_ros.simulation.geometry import frames_along, log_uniform, random_directions
from pcc_ensemble_ros.simulation.plants import RIPENESS_COLOURS, random_colour
from pcc_ensemble_ros.simulation.solids import (
    BOX,
    CYLINDER,
    MOTTLED,
    PICTURED,
    PRINTED,
    SLOTTED,
    SPHERE,
    Paint,
    Solids,
)


def _product_colour(rng: np.random.Generator) -> np.ndarray:
    kind = rng.random()
    if kind < 0.5:
        return random_colour(rng, (-0.03, 0.17), (0.65, 1), (0.55, 1))
    return random_colour(rng, saturation=(0, 0.15)) if kind < 0.7 else random_colour(rng)


def _product_paint(rng: np.random.Generator) -> Paint:
    first = _product_colour(rng)
    second = _product_colour(rng) if rng.random() < 0.7 else first
    shine = log_uniform(rng, 0.02, 1), log_uniform(rng, 5, 100)
    pattern = PRINTED if rng.random() < 0.7 else PICTURED
    return Paint(first, second, pattern, log_uniform(rng, 10, 70), *shine)


def _add_box(
    rng: np.random.Generator,
    solids: Solids,
    base: np.ndarray,
    frame: np.ndarray,
    extents: np.ndarray,
) -> None:
    """A carton with a few labels, each a thinner box that just stands out of two faces."""
    centre = base + frame[:, 2] * extents[2]
    solids.add(BOX, centre, frame * extents, _product_paint(rng))
    for layer in range(int(rng.integers(0, 5))):
        shares, through = rng.uniform(0.15, 0.7, 3), rng.integers(3)
        shares[through] = 1.002 + 0.002 * layer
        shift = (1 - shares) * rng.uniform(-1, 1, 3) * extents
        solids.add(BOX, centre + frame @ shift, frame * extents * shares, _product_paint(rng))


def _add_cap(rng: np.random.Generator, solids: Solids, neck: np.ndarray, frame: np.ndarray) -> None:
    """One to three tiers, often of a tomato's size and colour."""
    colour = (
        _product_colour(rng)
        if rng.random() < 0.7
        else random_colour(rng, (0.12, 0.4), (0.5, 1), (0.4, 1))
    )
    paint = Paint(colour, colour, gloss=log_uniform(rng, 0.05, 1))
    radius = rng.uniform(0.01, 0.032)
    for _ in range(int(rng.integers(1, 4))):
        half = radius * rng.uniform(0.15, 0.7)
        solids.add(CYLINDER, neck + frame[:, 2] * half, frame * [radius, radius, half], paint)
        neck, radius = neck + frame[:, 2] * 2 * half, radius * rng.uniform(0.7, 0.95)


def add_product(rng: np.random.Generator, solids: Solids, base: np.ndarray, up: np.ndarray) -> None:
    """A box, can, bottle, dish, handle or ball that stands on `base`."""
    frame = frames_along(up, random_directions(rng, 1)[0])
    paint = _product_paint(rng)
    radius, half_height = log_uniform(rng, 0.012, 0.06), log_uniform(rng, 0.01, 0.12)
    kind = rng.choice(
        ["box", "box", "box", "can", "roll", "bottle", "bottle", "dish", "handle", "ball"]
    )
    if kind == "box":
        extents = np.array([log_uniform(rng, 0.02, 0.12), radius, half_height])
        _add_box(rng, solids, base, frame, extents)
    elif kind == "roll":
        lying = frame[:, ::-1] * [radius, radius, half_height]
        solids.add(CYLINDER, base + up * radius, lying, paint)
    elif kind == "dish":
        wide = rng.uniform(0.05, 0.12)
        solids.add(SPHERE, base, frame * [wide, wide, wide * rng.uniform(0.1, 0.6)], paint)
    elif kind == "handle":
        solids.add(SPHERE, base + up * radius, frame * [rng.uniform(2.2, 5), 1, 1] * radius, paint)
    elif kind == "ball":
        # A red, yellow or green ball is a tomato to any camera, so balls take other colours.
        colour = random_colour(rng, (0.48, 0.85))
        solids.add(SPHERE, base + up * radius, frame * radius, Paint(colour, colour, gloss=0.5))
    else:
        solids.add(CYLINDER, base + up * half_height, frame * [radius, radius, half_height], paint)
    if kind == "bottle":
        top = base + up * 2 * half_height
        solids.add(SPHERE, top, frame * [radius, radius, 1.3 * radius], paint)
        _add_cap(rng, solids, top + up * 1.1 * radius, frame)


def add_backdrop(
    rng: np.random.Generator, solids: Solids, point: np.ndarray, normal: np.ndarray, walls: bool
) -> None:
    """A floor through `point`, with the walls of a crate around it if asked."""
    frame = frames_along(normal, random_directions(rng, 1)[0])
    colour = random_colour(rng, saturation=(0, 0.2 if rng.random() < 0.45 else 1))
    pattern = int(rng.choice([MOTTLED, SLOTTED, PRINTED], p=[0.6, 0.25, 0.15]))
    plain = pattern == MOTTLED and rng.random() < 0.7
    other = colour * rng.uniform(0.7, 1.1) if plain or rng.random() < 0.4 else random_colour(rng)
    paint = Paint(colour, other, pattern, log_uniform(rng, 10, 80), log_uniform(rng, 0.01, 0.3))
    solids.add(BOX, point - normal * 0.01, frame * [3, 3, 0.01], paint)
    for axis in range(2 if walls else 0):
        extents = np.array([0.4, 0.4, rng.uniform(0.04, 0.15)])
        extents[axis] = 0.004
        for side in (-1, 1):
            offset = side * frame[:, axis] * rng.uniform(0.5, 0.8) * point[2]
            solids.add(BOX, point + offset, frame * extents, paint)


def add_bunch_of_balls(
    rng: np.random.Generator, solids: Solids, site: np.ndarray, normal: np.ndarray
) -> None:
    """Balls with no stalk or calyx, most in a fruit's colours, side by side on a plane."""
    radius = log_uniform(rng, 0.012, 0.04)
    across = frames_along(normal)[:, :2]
    heading = rng.uniform(0, 2 * np.pi)
    centres = [site + normal * radius]
    for _ in range(rng.integers(6)):
        heading += rng.normal() * 0.9
        step = across @ [np.cos(heading), np.sin(heading)] * radius * (2 + rng.exponential(0.5))
        if np.linalg.norm(np.array(centres) - centres[-1] - step, axis=1).min() >= 2 * radius:
            centres.append(centres[-1] + step)
    colours = [RIPENESS_COLOURS[-1], rng.choice(RIPENESS_COLOURS), random_colour(rng), [0.9] * 3]
    chosen = rng.choice(np.array(colours), len(centres), p=[0.35, 0.35, 0.15, 0.15]) * rng.uniform(
        0.8, 1.1
    )
    gloss = log_uniform(rng, 0.02, 1.2)
    paint = Paint(chosen, chosen, gloss=gloss, sharpness=log_uniform(rng, 5, 150))
    solids.add(SPHERE, np.array(centres), np.tile(np.eye(3) * radius, (len(centres), 1, 1)), paint)
