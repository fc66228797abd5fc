"""Photographs a scene, and keeps the truth beside the picture."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.simulation.geometry import log_uniform, random_directions, unit
from pcc_ensemble_ros.simulation.raycast import raycast
from pcc_ensemble_ros.simulation.scenes import Layout, Scene, build_scene
from pcc_ensemble_ros.simulation.sensor import expose, glare, measure_depth
from pcc_ensemble_ros.simulation.shading import shade
from pcc_ensemble_ros.simulation.solids import NOT_TRUSS, Kind

DEFAULT_CAMERA = Camera.centred(848, 480, 430.0)
_STRAY = 0.045  # metres of depth error beyond which a point is no longer its truss's


@dataclass(frozen=True)
class Frame:
    camera: Camera
    scene: Scene
    colour: np.ndarray  # (H, W, 3) uint8
    depth: np.ndarray  # (H, W) as measured, 0 in holes
    true_depth: np.ndarray  # (H, W)
    parts: np.ndarray  # (H, W) as numbered by `Scene.first_parts`, or NOT_TRUSS
    visible: list[np.ndarray]  # per truss, the share of each fruit's outline that is in sight
    kinds: np.ndarray  # (H, W) uint8, the `Kind` that each pixel shows
    fruit_only: bool = False  # nothing else is known: no stalk, ripeness or true truss

    def cloud(self) -> Cloud:
        return self.camera.cloud(self.depth, self.colour)

    def truss_labels(self) -> np.ndarray:
        """(H, W) truss of each pixel whose measured point lies near it, or NOT_TRUSS."""
        trusses = np.searchsorted(self.scene.first_parts, self.parts, side="right") - 1
        return np.where(np.abs(self.depth - self.true_depth) < _STRAY, trusses, NOT_TRUSS)


def camera_of_size(width: int, height: int) -> Camera:
    """The default camera's field of view at another resolution."""
    return Camera.centred(width, height, DEFAULT_CAMERA.fx * width / DEFAULT_CAMERA.width)


def contact_shadows(rng: np.random.Generator, depth: np.ndarray, focal: float) -> np.ndarray:
    """Darkens what lies just behind something else, which is close enough to a cast shadow."""
    nearness = -np.log(depth)
    around = ndimage.uniform_filter(nearness, 1 + int(rng.uniform(0.01, 0.08) * focal))
    around = np.roll(around, (rng.normal(size=2) * 0.012 * focal).astype(int), (0, 1))
    return ((around - nearness) * log_uniform(rng, 5, 50)).clip(0, 1) * rng.uniform(0, 0.7)


def photograph(
    rng: np.random.Generator, scene: Scene, camera: Camera, fault_severity: float | None
) -> Frame:
    """Render under random light. A `fault_severity` of None gives exact depth."""
    shapes, centres, axes, paints, *_ = scene.solids.columns()
    true_depth, owner, normals, outlines = raycast(camera, shapes, centres, axes)
    bounded = np.minimum(true_depth, 10)
    count, ambient = int(rng.integers(1, 4)), rng.uniform(0.12, 0.8)
    directions = unit(random_directions(rng, count) + np.array([0, 0, -rng.uniform(0.7, 2.5)]))
    lights = np.column_stack([directions, rng.dirichlet(np.ones(count)) * (1.1 - ambient)])
    shadow = contact_shadows(rng, bounded, camera.fx)
    points = camera.unproject(bounded)
    sunlit = np.ones_like(bounded)
    light = shade(points, owner, normals, centres, axes, paints, lights, ambient, shadow, sunlit)
    colour = expose(rng, light)
    if fault_severity is None:
        depth = np.where(owner >= 0, true_depth, 0)
    else:
        depth = measure_depth(rng, true_depth, glare(colour), camera.fx, fault_severity)
    return label_frame(camera, scene, colour, depth, true_depth, owner, outlines)


def label_frame(
    camera: Camera,
    scene: Scene,
    colour: np.ndarray,
    depth: np.ndarray,
    true_depth: np.ndarray,
    owner: np.ndarray,
    outlines: np.ndarray,
) -> Frame:
    """Put the truth beside the images. `owner` and `outlines` are as `raycast` gives them."""
    *_, solid_parts, solid_kinds = scene.solids.columns()
    kinds = np.append(solid_kinds, np.uint8(Kind.OTHER))[owner]
    parts = np.append(solid_parts, NOT_TRUSS)[owner]
    total = scene.first_parts[-1]
    seen = np.bincount(parts[parts >= 0], minlength=total)
    whole = np.bincount(solid_parts[solid_parts >= 0], outlines[solid_parts >= 0], total)
    visible = []
    for truss, first in zip(scene.trusses, scene.first_parts, strict=False):
        # The outline's count stops at the image's border, so its area is the floor.
        area = np.pi * (truss.radii[truss.fruits].min(1) * camera.fx / truss.centres[:, 2]) ** 2
        visible.append(seen[first + truss.fruits] / np.maximum(whole[first + truss.fruits], area))
    return Frame(camera, scene, colour, depth, true_depth, parts, visible, kinds)


def field_frame(
    rng: np.random.Generator, camera: Camera = DEFAULT_CAMERA, layout: Layout | None = None
) -> Frame:
    """A frame of the field preset: any variety, foliage, clutter and sensor faults."""
    layout = layout or Layout.random(rng)
    return photograph(rng, build_scene(rng, camera, layout), camera, layout.fault_severity)
