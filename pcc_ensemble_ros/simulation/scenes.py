"""Arranges trusses, foliage and clutter in front of a camera, in its optical frame."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.simulation.clutter import add_backdrop, add_bunch_of_balls, add_product
from pcc_ensemble_ros.simulation.geometry import (
    frames_along,
    log_uniform,
    random_directions,
    unit,
)
from pcc_ensemble_ros.simulation.plants import (
    Looks,
    add_leaves,
    add_truss,
    add_vine,
    random_colour,
)
from pcc_ensemble_ros.simulation.solids import Kind, Solids
from pcc_ensemble_ros.simulation.truss import Truss, Variety, grow_truss


@dataclass(frozen=True)
class Layout:
    """The choices that a sweep or a test may want to fix; `random` draws the field preset's."""

    hanging: bool = True  # in a greenhouse, or else lying on a surface
    trusses: int = 3
    distance: float = 0.5
    roll: float = 0.0
    tilt: float = 0.0
    occluders: float = 1.0  # mean leaves in front of each truss
    touching: float = 0.0  # chance that a truss lies against the one before
    edge_on: bool = False  # turn each truss so that its fruits hide one another
    products: int = 0
    fault_severity: float = 0.5
    balls: int = 0  # bunches of stemless ones; they hang in the open, with no foliage about

    @classmethod
    def random(cls, rng: np.random.Generator) -> Layout:
        barren = rng.random() < 0.13
        hanging = rng.random() < (0.3 if barren else 0.6)
        littered = rng.random() < (0.12 if hanging else 0.97 if barren else 0.35)
        near = rng.random() < (0.2 if barren else 0.55)
        faults = [rng.uniform(0, 0.1), rng.uniform(0.1, 0.4), rng.uniform(0.5, 1.15)]
        return cls(
            hanging=hanging,
            trusses=0 if barren else int(rng.integers(1, 5)),
            distance=rng.uniform(0.33, 0.6) if near else rng.uniform(0.18, 1.1),
            roll=rng.uniform(-np.pi, np.pi) if rng.random() < 0.5 else rng.normal() * 0.2,
            tilt=rng.uniform(-1, 1) if barren or rng.random() < 0.4 else rng.normal() * 0.12,
            occluders=rng.uniform(0, 2.5) if hanging else float(rng.random() < 0.08),
            touching=0.1 if hanging else 0.35,
            products=int(rng.integers(5, 20) if barren else rng.integers(2, 8)) if littered else 0,
            fault_severity=rng.choice(faults, p=[0.3, 0.3, 0.4] if hanging else [0.1, 0.2, 0.7]),
        )

    @classmethod
    def with_balls(cls, rng: np.random.Generator) -> Layout:
        """Stemless balls, at times beside a truss."""
        layout = cls.random(rng)
        trusses = int(rng.random() < 0.4)
        return replace(layout, trusses=trusses, balls=int(rng.integers(1, 5)), occluders=0)

    @classmethod
    def hard(cls, rng: np.random.Generator) -> Layout:
        """What `random` draws too seldom: much hidden fruit, or a table full of packaging."""
        if rng.random() < 0.27:
            return replace(
                cls.random(rng), hanging=False, trusses=0, products=20, tilt=rng.uniform(-1.1, 1.1)
            )
        edge_on = rng.random() < 0.65
        return cls(
            trusses=int(rng.integers(2, 4)),
            distance=rng.uniform(0.35, 0.75),
            roll=rng.uniform(-np.pi, np.pi),
            tilt=rng.normal() * 0.3,
            occluders=rng.uniform(0, 2) if edge_on else rng.uniform(1.5, 4),
            edge_on=edge_on,
            fault_severity=rng.random() ** 2,
        )


class Stalk(NamedTuple):
    joints: np.ndarray  # (N, 3) its centre line, from the root's end
    radii: np.ndarray  # (N,)


@dataclass
class Scene:
    solids: Solids = field(default_factory=Solids)
    trusses: list[Truss] = field(default_factory=list)
    ripeness: list[np.ndarray] = field(default_factory=list)
    stems: list[Stalk] = field(default_factory=list)  # main stems and side shoots

    @property
    def first_parts(self) -> np.ndarray:
        """Parts number the nodes of all trusses in a row. The last entry is their count."""
        return np.cumsum([0] + [len(truss.parents) for truss in self.trusses])

    def add(self, rng: np.random.Generator, truss: Truss, looks: Looks) -> None:
        add_truss(rng, self.solids, truss, looks, self.first_parts[-1])
        self.trusses.append(truss)
        self.ripeness.append(looks.ripeness)

    def extend(self, other: Scene) -> None:
        self.solids.extend(other.solids, self.first_parts[-1])
        self.trusses += other.trusses
        self.ripeness += other.ripeness
        self.stems += other.stems

    def moved(self, transform: Transform) -> Scene:
        return Scene(
            self.solids.moved(transform),
            [truss.moved(transform.translation, transform.rotation) for truss in self.trusses],
            list(self.ripeness),
            [stem._replace(joints=transform(stem.joints)) for stem in self.stems],
        )


def _rays(rng: np.random.Generator, camera: Camera, count: int, margin: float) -> np.ndarray:
    """(count, 3) rays of unit depth that keep a share `margin` of the image from its border."""
    pixels = rng.uniform(margin, 1 - margin, (count, 2)) * [camera.width, camera.height]
    return np.column_stack([pixels, np.ones(count)]) @ np.linalg.inv(camera.matrix).T


def _gap(truss: Truss, others: list[Truss]) -> float:
    gaps = [
        np.linalg.norm(truss.positions[:, None] - other.positions, axis=-1)
        - truss.radii.max(1)[:, None]
        - other.radii.max(1)
        for other in others
    ]
    return min((gap.min() for gap in gaps), default=np.inf)


def _onto_plane(rays: np.ndarray, point: np.ndarray, normal: np.ndarray) -> np.ndarray:
    return rays * (point @ normal / np.minimum(rays @ normal, -0.2))[:, None]


def _most_hidden_heading(
    truss: Truss, up: np.ndarray, headings: np.ndarray, ray: np.ndarray
) -> np.ndarray:
    turns = frames_along(np.broadcast_to(up, headings.shape), headings)
    seen = np.cross(truss.centres @ turns.transpose(0, 2, 1), unit(ray))
    apart = np.linalg.norm(seen[:, None] - seen[:, :, None], axis=-1) / truss.diameters
    return headings[((1 - apart).clip(0) ** 2).sum((1, 2)).argmax()]


def _add_trusses(
    rng: np.random.Generator,
    scene: Scene,
    layout: Layout,
    up: np.ndarray,
    sites: np.ndarray,
    foliage: np.ndarray | None,
) -> None:
    """Put each truss at the first of its `sites` that is free, or slide it off its neighbour."""
    variety, heading = Variety.random(rng, layout.hanging), random_directions(rng, 1)[0]
    for candidates in sites:
        touching = bool(scene.trusses) and rng.random() < layout.touching
        if rng.random() < (0.15 if touching else 0.6):
            variety = Variety.random(rng, layout.hanging)
        if not touching or rng.random() < 0.4:
            heading = random_directions(rng, 1)[0]
        count = max(1, variety.fruits + int(rng.integers(-1, 2)))
        truss = grow_truss(rng, replace(variety, fruits=count), layout.hanging)
        middle = truss.centres.mean(0) * [1, 1, layout.hanging]
        truss = truss.moved(-middle)
        if layout.edge_on:
            heading = _most_hidden_heading(truss, up, random_directions(rng, 8), candidates[0])
        truss = truss.moved(np.zeros(3), frames_along(up, heading))
        if touching:
            start = scene.trusses[-1].centres.mean(0) - truss.centres.mean(0)
            start += up * ((candidates[0] - start) @ up) * (not layout.hanging)
            aside = unit(np.cross(up, heading + rng.normal(size=3) * 0.4))
            candidates = start + aside * np.arange(0.02, 0.25, 0.005)[:, None]
        clearance = 0.0 if touching else 0.015
        for site in candidates:
            placed = truss.moved(site)
            if _gap(placed, scene.trusses) > clearance and placed.positions[:, 2].min() > 0.12:
                scene.add(rng, placed, Looks.random(rng, len(placed.fruits), foliage))
                break


def _add_foliage(
    rng: np.random.Generator,
    scene: Scene,
    layout: Layout,
    camera: Camera,
    up: np.ndarray,
    green: np.ndarray,
) -> None:
    solids, size = scene.solids, rng.uniform(0.02, 0.05)
    fruit = np.concatenate([truss.centres for truss in scene.trusses] + [np.zeros((1, 3))])
    count = int(log_uniform(rng, 30, 500) * (layout.distance + 0.2))
    depths = layout.distance + rng.uniform(-0.05, rng.uniform(0.2, 0.7), (count, 1))
    leaves = _rays(rng, camera, count, -0.05) * depths
    clear = np.linalg.norm(leaves[:, None] - fruit, axis=-1).min(1) > size + 0.03
    add_leaves(rng, solids, leaves[clear], green, size)
    for ray in _rays(rng, camera, int(rng.integers(0, 4)), 0):
        through = ray * (layout.distance + rng.uniform(-0.05, 0.4))
        radius = rng.uniform(0.002, 0.008)
        joints = add_vine(rng, solids, through, up, 1.2, radius, green)
        scene.stems.append(Stalk(joints, np.full(len(joints), radius)))
    for ray in _rays(rng, camera, int(rng.integers(0, 6)), 0):
        through = ray * (layout.distance + rng.uniform(0, 0.3))
        direction = random_directions(rng, 1)[0]
        radius = rng.uniform(0.001, 0.003)
        joints = add_vine(rng, solids, through, direction, 0.2, radius, green, Kind.LEAF)
        add_leaves(rng, solids, joints[::2] + rng.normal(size=(6, 3)) * 0.015, green, size)
    for truss in scene.trusses:
        if rng.random() < 0.7:
            radius = rng.uniform(0.004, 0.008)
            away = unit(truss.positions[0] - truss.positions[2]) * radius
            stray = rng.normal(size=3) * 0.045 * (rng.random() < 0.45)
            joints = add_vine(
                rng, solids, truss.positions[0] + away + stray, up, 1.0, radius, green
            )
            scene.stems.append(Stalk(joints, np.full(len(joints), radius)))


def build_scene(rng: np.random.Generator, camera: Camera, layout: Layout) -> Scene:
    scene = Scene()
    upright = np.array([np.sin(layout.roll), -np.cos(layout.roll), 0])
    towards_camera = np.array([0, 0, -1.0])
    middle = _rays(rng, camera, 1, 0.5)[0] * layout.distance
    green = random_colour(rng, (0.2, 0.38), (0.35, 0.8), (0.25, 0.6))
    site_rays = _rays(rng, camera, layout.trusses * 12, 0.15)
    product_rays = _rays(rng, camera, layout.products, 0)
    if layout.hanging:
        up = upright * np.cos(layout.tilt) + towards_camera * np.sin(layout.tilt)
        sites = site_rays * layout.distance * rng.uniform(0.85, 1.15, (len(site_rays), 1))
        bases = product_rays * (layout.distance + rng.uniform(0.1, 0.4, (layout.products, 1)))
        floor = middle * (1 + log_uniform(rng, 0.25, 3) / layout.distance)
        add_backdrop(rng, scene.solids, floor, unit(towards_camera + 0.2 * up), walls=False)
    else:
        up = towards_camera * np.cos(layout.tilt) + upright * np.sin(layout.tilt)
        sites, bases = _onto_plane(site_rays, middle, up), _onto_plane(product_rays, middle, up)
        # Fruit sinks into soft mats and rests on ribs, so the floor must not give its depth away.
        floor = middle + up * rng.uniform(-0.008, 0.009)
        add_backdrop(rng, scene.solids, floor, up, walls=rng.random() < 0.35)
    _add_trusses(
        rng,
        scene,
        layout,
        up,
        sites.reshape(layout.trusses, 12, 3),
        green if layout.hanging else None,
    )
    if layout.hanging and not layout.balls:
        _add_foliage(rng, scene, layout, camera, up, green)
    for truss in scene.trusses:
        covered = truss.centres[rng.integers(len(truss.fruits), size=rng.poisson(layout.occluders))]
        ahead = truss.diameters.max() / 2 + rng.uniform(0.015, 0.09, (len(covered), 1))
        leaves = covered - unit(covered) * ahead + rng.normal(size=covered.shape) * 0.015
        add_leaves(rng, scene.solids, leaves, green, rng.uniform(0.02, 0.045))
    for base in bases:
        if all(np.linalg.norm(t.centres - base, axis=1).min() > 0.1 for t in scene.trusses):
            add_product(rng, scene.solids, base, up)
    for ray in _rays(rng, camera, layout.balls, 0.15):
        site = ray * layout.distance if layout.hanging else _onto_plane(ray[None], middle, up)[0]
        if all(np.linalg.norm(t.positions - site, axis=1).min() > 0.13 for t in scene.trusses):
            add_bunch_of_balls(
                rng, scene.solids, site, up if not layout.hanging else towards_camera
            )
    return scene
