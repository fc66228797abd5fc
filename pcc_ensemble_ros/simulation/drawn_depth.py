"""Frames of real photographs on drawn depth, which bulges as often on foliage as on fruit."""

from __future__ import annotations

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.simulation.frames import Frame
from pcc_ensemble_ros.simulation.geometry import log_uniform
from pcc_ensemble_ros.simulation.photographs import NO_FRUIT, Photograph, mosaic, pasted
from pcc_ensemble_ros.simulation.scenes import Scene
from pcc_ensemble_ros.simulation.sensor import add_blunders, glare, measure_depth, smooth_noise
from pcc_ensemble_ros.simulation.solids import NOT_TRUSS, Kind
from pcc_ensemble_ros.simulation.truss import Organ, Truss

_FEWEST_PIXELS = 6  # of a fruit that counts as shown
_BUNCH = 1.35  # of their radii's sum, within which two fruits stand for one truss
_MEAN_HEIGHT = 2 / 3  # of a sphere over its outline, in radii
_ROOT = 0.0, -0.05, 0.0  # from a bunch's middle to the node that its fruits hang from
_ROOT_RADIUS = 0.001
_PASTED = 0.5  # share of the varied frames
_DECOY_CLEARANCE = 7  # pixels


def _ground(
    rng: np.random.Generator, colour: np.ndarray, distance: float, grain: float
) -> np.ndarray:
    """(H, W) depth of the foliage: tilted, rolling, and at times deeper where it is dark."""
    height, width = colour.shape[:2]
    rows, columns = np.ogrid[-0.5 : 0.5 : height * 1j, -0.5 : 0.5 : width * 1j]
    tilt = rng.normal() * 0.08 * rows + rng.normal() * 0.08 * columns
    hills = smooth_noise(rng, (height, width), grain * rng.uniform(2, 8)) * rng.uniform(0, 0.04)
    brightness = ndimage.uniform_filter(colour.max(-1) / np.float32(255), 3)
    shade = (brightness.mean() - brightness) * rng.uniform(0, 0.15) * (rng.random() < 0.5)
    return (distance * (1 + tilt + hills + shade)).astype(np.float32)


def _bunches(centres: np.ndarray, radii: np.ndarray) -> tuple[Scene, np.ndarray]:
    """A truss without stalks for each bunch of fruit, and each fruit's part."""
    touching = cdist(centres, centres) < _BUNCH * (radii + radii[:, None])
    count, bunches = connected_components(touching)
    scene = Scene()
    parts = np.zeros(len(radii), int)
    for bunch in range(count):
        own = np.flatnonzero(bunches == bunch)
        parts[own] = scene.first_parts[-1] + 1 + np.arange(len(own))
        scene.trusses.append(
            Truss(
                positions=np.vstack([centres[own].mean(0) + _ROOT, centres[own]]),
                parents=np.zeros(len(own) + 1, int),
                radii=np.append(_ROOT_RADIUS, radii[own])[:, None].repeat(2, axis=1),
                organs=np.array([Organ.PEDUNCLE] + [Organ.FRUIT] * len(own)),
            )
        )
        scene.ripeness.append(np.zeros(len(own)))
    return scene, parts


def _with_decoys(
    rng: np.random.Generator, depth: np.ndarray, bulges: np.ndarray, on_fruit: np.ndarray
) -> np.ndarray:
    """`depth` with copies of the fruits' own `bulges` on the foliage."""
    free = ~ndimage.maximum_filter(on_fruit, _DECOY_CLEARANCE)
    for _ in range(rng.integers(1, 3)):
        decoys = np.roll(bulges[::-1], rng.integers(depth.shape), (0, 1)) * free
        depth = depth + decoys
        free &= decoys == 0
    return depth


def draw_depth(rng: np.random.Generator, picture: Photograph, camera: Camera, z: float) -> Frame:
    """The picture, which has the camera's size, at about `z` metres."""
    numbers, areas = np.unique(picture.fruits[picture.fruits != NO_FRUIT], return_counts=True)
    shown = numbers[areas >= _FEWEST_PIXELS]
    areas = areas[areas >= _FEWEST_PIXELS]
    on_fruit = np.isin(picture.fruits, shown)
    owners = np.searchsorted(shown, picture.fruits[on_fruit])
    middles = (picture.boxes[shown, :2] + picture.boxes[shown, 2:]) / 2 - 0.5
    outlines = picture.radii[shown]

    ground = _ground(
        rng, picture.colour, z, grain=outlines.mean() if len(shown) else camera.fx / 20
    )
    depths = np.bincount(owners, ground[on_fruit]) / areas
    depths += outlines * depths / camera.fx * rng.uniform(-0.5, 0.3, len(shown))
    radii = outlines * depths / camera.fx
    rays = np.column_stack([middles, np.ones(len(shown))]) @ np.linalg.inv(camera.matrix).T

    from_middle = (np.argwhere(on_fruit)[:, ::-1] - middles[owners]) / outlines[owners, None]
    heights = np.sqrt((1 - (from_middle**2).sum(1)).clip(0))
    heights += (_MEAN_HEIGHT - heights) * rng.uniform(0.5, 1) * (rng.random() < 0.3)
    bulges = np.zeros_like(ground)
    bulges[on_fruit] = depths[owners] - radii[owners] * heights - ground[on_fruit]
    true_depth = _with_decoys(rng, ground + bulges, bulges, on_fruit)

    depth = measure_depth(rng, true_depth, glare(picture.colour), camera.fx, rng.random() ** 2)
    if rng.random() < 0.15:
        depth = add_blunders(rng, depth, camera.fx)
    scene, fruit_parts = _bunches(rays * depths[:, None], radii)
    parts = np.full(on_fruit.shape, NOT_TRUSS)
    parts[on_fruit] = fruit_parts[owners]
    visible_parts = np.zeros(scene.first_parts[-1])
    visible_parts[fruit_parts] = (areas / (np.pi * outlines**2)).clip(0, 1)
    visible = [shares[1:] for shares in np.split(visible_parts, scene.first_parts[1:])[:-1]]
    kinds = np.where(on_fruit, Kind.FRUIT, Kind.LEAF).astype(np.uint8)
    return Frame(
        camera, scene, picture.colour, depth, true_depth, parts, visible, kinds, fruit_only=True
    )


def photograph_frame(
    rng: np.random.Generator,
    photographs: list[Photograph],
    camera: Camera,
    varied: bool = True,
) -> Frame:
    """A mosaic of the photographs, with fruit of any usual size at any usual distance."""
    distance = rng.uniform(0.28, 0.75)
    radius = log_uniform(rng, 0.013, 0.032) * camera.fx / distance
    size = camera.height, camera.width
    picture = mosaic(rng, photographs, size, radius, varied)
    if varied and rng.random() < _PASTED:
        picture = pasted(
            rng, picture, mosaic(rng, photographs, size, radius * rng.uniform(0.8, 1.4))
        )
    return draw_depth(rng, picture, camera, distance)
