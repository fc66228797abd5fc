"""The plants of one row: along x, around y = 0, with z up from the floor."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pcc_ensemble_ros.simulation.bearing import Habit, bear_truss, squeezed, without
from pcc_ensemble_ros.simulation.crowding import crowded_fruit
from pcc_ensemble_ros.simulation.foliage import Foliage, add_compound_leaves, add_stubs
from pcc_ensemble_ros.simulation.geometry import frames_along, headings, log_uniform
from pcc_ensemble_ros.simulation.plants import RIPENESS_COLOURS, Looks, link_kinds, random_colour
from pcc_ensemble_ros.simulation.scenes import Scene, Stalk
from pcc_ensemble_ros.simulation.solids import SPHERE, Kind, Paint, Solids
from pcc_ensemble_ros.simulation.stalks import (
    LINK,
    add_clips,
    add_stalk,
    add_twine,
    grow_side_shoot,
    grow_stem,
)
from pcc_ensemble_ros.simulation.truss import Truss

ROW_LENGTH = 2.0
_LOWEST_TRUSS = 0.42  # metres above the floor
_STEM_LENGTH = 1.6  # of the part that climbs
_MOST_TRUSSES = 6  # on a stem
_PETALS = 5
_BROWN = np.array([[0.56, 0.56, 0.26], [0.56, 0.4, 0.24], [0.55, 0.3, 0.22], [0.42, 0.18, 0.14]])
_PINK = np.array([[0.85, 0.72, 0.45], [0.9, 0.52, 0.36], [0.88, 0.34, 0.28], [0.8, 0.2, 0.2]])


@dataclass(frozen=True)
class Crop:
    """How the plants of a row grow and are kept. Lengths are in metres, angles in radians."""

    habit: Habit
    foliage: Foliage
    stem_diameter: float
    plant_spacing: float
    truss_spacing: float
    lean: float  # of the stems along the row
    bed: float  # height at which the stems start
    leafiness: float  # share of the leaves left among the fruit; at 1 a dense wall
    side_shoots: float  # mean number on a plant
    ripeness: float  # of a stem's lowest truss; above 1, more than one is ripe
    picked: float  # chance that a truss has lost some or all of its fruit
    shoot_girth: float = 1.0  # scales the side shoots' thickness
    canopy: float = 1.1  # height over the bed from which no leaf has been taken off

    @classmethod
    def random(cls, rng: np.random.Generator) -> Crop:
        leafiness = [0, rng.uniform(0.05, 0.35), rng.uniform(0.35, 1)]
        return cls(
            habit=Habit.random(rng),
            foliage=Foliage.random(rng),
            stem_diameter=rng.uniform(0.01, 0.016)
            if rng.random() < 0.75
            else rng.uniform(0.008, 0.02),
            plant_spacing=log_uniform(rng, 0.2, 0.6),
            truss_spacing=rng.uniform(0.14, 0.27)
            if rng.random() < 0.75
            else rng.uniform(0.07, 0.14),
            lean=rng.normal() * rng.choice([0.1, 0.4]),
            bed=rng.uniform(0.12, 0.8),
            leafiness=rng.choice(leafiness, p=[0.35, 0.4, 0.25]),
            side_shoots=rng.choice([0.2, 1, 2.5]),
            ripeness=rng.uniform(0.8, 1.5) if rng.random() < 0.8 else rng.uniform(0, 0.8),
            picked=rng.uniform(0, 0.35),
            canopy=rng.uniform(0.8, 1.4),
        )

    def compact(self, rng: np.random.Generator) -> Crop:
        """Short plants whose trusses hang against one another, up into a dark canopy."""
        foliage = replace(self.foliage, green=self.foliage.green * rng.uniform(0.6, 1))
        return replace(
            self,
            habit=self.habit.compact(rng),
            foliage=foliage,
            truss_spacing=rng.uniform(0.045, 0.12),
            leafiness=self.leafiness * (rng.random() < 0.3),
            side_shoots=rng.uniform(0.5, 4),
            picked=0.05,
            canopy=rng.uniform(0.5, 0.9),
        )


class _Borne(NamedTuple):
    truss: Truss
    ripeness: np.ndarray  # of each fruit
    picked: np.ndarray  # whether each fruit is gone
    flowers: np.ndarray  # whether each is still a flower


def fruit_spheres(trusses: list[Truss]) -> np.ndarray:
    """(F, 4) centres and radii of spheres that hold each fruit."""
    spheres = [np.column_stack([t.centres, t.radii[t.fruits].max(1)]) for t in trusses]
    return np.concatenate([np.empty((0, 4)), *spheres])


def stem_spheres(stems: list[Stalk]) -> np.ndarray:
    """(M, 4) centres and radii of spheres, close enough together to stand for the stems."""
    shares = np.array([0, 1 / 3, 2 / 3])[:, None, None]
    beads = [np.column_stack([stem.joints, stem.radii + 0.0015]) for stem in stems]
    return np.concatenate([(b[:-1] + shares * (b[1:] - b[:-1])).reshape(-1, 4) for b in beads])


def _grow_stems(rng: np.random.Generator, crop: Crop) -> tuple[list[Stalk], list[Stalk]]:
    """Main stems, and side shoots."""
    layered = rng.uniform(0.2, 0.6) * (rng.random() < 0.5)
    stagger = rng.uniform(0, 0.1)
    stems = []
    shoots = []
    for x in np.arange(-ROW_LENGTH / 2, ROW_LENGTH / 2, crop.plant_spacing):
        lean = np.clip(crop.lean + rng.normal() * 0.07, -0.8, 0.8)
        x += crop.plant_spacing * rng.uniform(0.2, 0.8) - 0.6 * np.sin(lean)
        foot = np.array([x, rng.normal() * stagger, crop.bed + rng.uniform(-0.02, 0.04)])
        radius = np.clip(crop.stem_diameter * rng.uniform(0.88, 1.12), 0.008, 0.02) / 2
        stems.append(grow_stem(rng, foot, _STEM_LENGTH, radius, lean, layered))
        for _ in range(rng.poisson(crop.side_shoots)):
            vigorous = rng.random() < 0.3
            shoots.append(grow_side_shoot(rng, stems[-1], vigorous, crop.shoot_girth))
    return stems, shoots


def _bear_trusses(
    rng: np.random.Generator, crop: Crop, stalks: list[Stalk], mains: int
) -> list[_Borne]:
    """The trusses of the first `mains` of `stalks`, and of the longest of the others."""
    obstacles = stem_spheres(stalks)
    lowest = max(crop.bed + rng.uniform(0.15, 0.45), _LOWEST_TRUSS)
    ripening = rng.uniform(0.15, 0.45)  # from one truss to the next
    borne = []
    for index, stem in enumerate(stalks):
        gaps = crop.truss_spacing * rng.uniform(0.75, 1.25, _MOST_TRUSSES) / LINK
        first = np.argmax(stem.joints[:, 2] > lowest) + rng.uniform(1, 6) + 6 * (index >= mains)
        joints = (first + np.cumsum(gaps) - gaps[0]).astype(int)
        ranks = int(rng.integers(3, _MOST_TRUSSES + 1)) if index < mains else 1
        for rank, joint in enumerate(joints[joints < len(stem.joints) - 2][:ranks]):
            maturity = (
                crop.ripeness - ripening * (rank + 2 * (index >= mains)) + rng.normal() * 0.12
            )
            growth = float(np.clip(1 + 0.5 * maturity, 0.5, 1)) * rng.uniform(0.85, 1.12)
            truss = bear_truss(rng, crop.habit, stem, joint, growth, obstacles)
            if truss is None:
                continue
            count = len(truss.fruits)
            place = np.linspace(0, 1, count)
            ripeness = (
                maturity
                - rng.uniform(0, 0.9) * rng.random() * place
                + rng.normal(size=count) * 0.04
            )
            picked = rng.random(count) < crop.habit.variety.missing / 2
            if rng.random() < crop.picked / (1 + rank):
                picked |= place <= rng.uniform(0, 1.8)
            flowering = rank >= 2 and rng.random() < 0.25
            flowers = place > (rng.uniform(-0.8, 0.9) if flowering else 1)
            borne.append(_Borne(truss, ripeness.clip(0, 1), picked, flowers))
            cores = fruit_spheres([squeezed(truss, crop.habit.squeeze)])
            obstacles = np.concatenate([obstacles, cores[~(picked | flowers)]])
    return borne


def _random_looks(rng: np.random.Generator, crop: Crop) -> Looks:
    """What all the trusses of a crop share."""
    palette = RIPENESS_COLOURS.copy()
    palette[0] = random_colour(rng, (0.19, 0.3), (0.3, 0.7), (0.45, 0.8))
    if rng.random() < 0.25:  # as hard to tell from the leaves as in their shade
        palette[0] = crop.foliage.green * rng.uniform(0.9, 1.5) * [rng.uniform(1, 1.3), 1, 1]
    palette[1] = (palette[0] + palette[1]) / 2
    palette[2:] = rng.choice([palette[2:], _BROWN, _PINK], p=[0.78, 0.14, 0.08])
    return Looks(
        np.empty(0),
        crop.foliage.stalk_green,
        calyces=rng.random() < 0.9,
        palette=palette,
        sepal_stretch=rng.uniform(1.2, 2.2) if rng.random() < 0.35 else rng.uniform(0.6, 1.2),
        ribbed=rng.random() < (0.45 if crop.habit.variety.diameter > 0.055 else 0.06),
    )


def _add_stars(
    rng: np.random.Generator, solids: Solids, truss: Truss, fruits: np.ndarray, colour: np.ndarray
) -> None:
    """A flower or an empty calyx in the place of each of the chosen `fruits`."""
    if not fruits.any():
        return
    tips = truss.positions[truss.parents[truss.fruits[fruits]]]
    frames = frames_along(truss.centres[fruits] - tips)
    star = headings(np.arange(_PETALS) * 2 * np.pi / _PETALS, rng.uniform(-0.3, 0.7))
    petals = star @ frames.transpose(0, 2, 1)
    half = rng.uniform(0.004, 0.007)
    axes = frames_along(petals, frames[:, None, :, 2]) * [0.1 * half, 0.3 * half, half]
    paint = Paint(colour, colour * 0.85)
    solids.add(SPHERE, tips[:, None] + petals * half, axes, paint, kinds=Kind.PEDICEL)


def _add_trusses(rng: np.random.Generator, scene: Scene, crop: Crop, borne: list[_Borne]) -> None:
    looks = _random_looks(rng, crop)
    present = [~(each.picked | each.flowers) for each in borne]
    cores = [squeezed(each.truss, crop.habit.squeeze) for each in borne]
    crowded = crowded_fruit(cores, present, scene.stems)
    for (truss, ripeness, picked, flowers), no_room in zip(borne, crowded, strict=True):
        green = looks.stem_colour * rng.uniform(0.85, 1.15)
        bark = Paint(green, green * 0.85)
        collar = np.eye(3) * truss.radii[0, 0] * 1.25
        scene.solids.add(SPHERE, truss.positions[0], collar, bark, kinds=Kind.STEM)
        _add_stars(rng, scene.solids, truss, flowers, np.array([0.95, 0.85, 0.15]))
        if rng.random() < 0.5:
            _add_stars(rng, scene.solids, truss, picked & ~flowers, green)
        gone = picked | flowers | no_room
        truss = without(truss, truss.fruits[gone])
        if gone.all():
            scene.solids.add_rods(*truss.stem_links(), bark, kinds=link_kinds(truss))
        else:
            scene.add(rng, truss, replace(looks, ripeness=ripeness[~gone], stem_colour=green))


def _add_leaves(rng: np.random.Generator, scene: Scene, crop: Crop) -> None:
    """A leaf or a stub every few joints. Above the fruit, no leaf has been taken off."""
    fruit = fruit_spheres(scene.trusses)
    every = 2 if crop.leafiness > 0.6 else 3
    bases = np.concatenate([stem.joints[:1:-every] for stem in scene.stems])
    radii = np.concatenate([stem.radii[:1:-every] for stem in scene.stems])
    scales = (2.4 * radii / crop.stem_diameter).clip(0.3, 1)
    canopy = crop.bed + crop.canopy
    leafy = (bases[:, 2] > canopy) | (
        rng.random(len(bases)) < crop.leafiness + 0.4 * (scales < 0.7)
    )
    add_compound_leaves(rng, scene.solids, crop.foliage, bases[leafy], scales[leafy], fruit)
    stubs = ~leafy & (rng.random(len(bases)) < rng.uniform(0, 1.5))
    add_stubs(rng, scene.solids, crop.foliage, bases[stubs], fruit)


def _plastic(rng: np.random.Generator) -> np.ndarray:
    return (
        random_colour(rng)
        if rng.random() < 0.4
        else random_colour(rng, (0.1, 0.15), (0, 0.25), (0.7, 1))
    )


def grow_crop(rng: np.random.Generator, crop: Crop) -> Scene:
    stems, shoots = _grow_stems(rng, crop)
    scene = Scene(stems=stems + shoots)
    for stalk in scene.stems:
        add_stalk(rng, scene.solids, stalk, crop.foliage.stalk_green)
    for add_support, chance in ((add_twine, 0.75), (add_clips, 0.5)):
        colour = _plastic(rng)
        for stem in stems if rng.random() < chance else []:
            add_support(rng, scene.solids, stem, colour)
    _add_trusses(rng, scene, crop, _bear_trusses(rng, crop, scene.stems, len(stems)))
    _add_leaves(rng, scene, crop)
    return scene
