"""The row preset: whole plants in a greenhouse, built once and photographed from the aisle.

The world's x runs along the row, y points away from the aisle, and z is up from the floor.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import Enum

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.simulation.crop import (
    ROW_LENGTH,
    Crop,
    fruit_spheres,
    grow_crop,
    stem_spheres,
)
from pcc_ensemble_ros.simulation.culling import scene_in_view
from pcc_ensemble_ros.simulation.false_shapes import add_bulges, flatten_fruit
from pcc_ensemble_ros.simulation.fittings import (
    HOUSE,
    add_balls,
    add_far_rows,
    add_floor,
    add_gripper,
    add_gutter,
    add_roof,
    add_wall,
)
from pcc_ensemble_ros.simulation.frames import DEFAULT_CAMERA, Frame, contact_shadows, label_frame
from pcc_ensemble_ros.simulation.geometry import frames_along, headings, log_uniform
from pcc_ensemble_ros.simulation.lighting import LAMPS, Daylight
from pcc_ensemble_ros.simulation.pictures import picture_light
from pcc_ensemble_ros.simulation.raycast import raycast_crowd
from pcc_ensemble_ros.simulation.scenes import Scene
from pcc_ensemble_ros.simulation.sensor import add_blunders, expose, glare, measure_depth
from pcc_ensemble_ros.simulation.solids import Kind
from pcc_ensemble_ros.simulation.stereo_camera import stereo_depth

_COMPACT = 0.4  # share of the crops
_GREATEST_TURN = np.radians(50)  # of a camera's yaw and pitch
_ELBOW_ROOM = 0.16  # metres from a camera to the nearest solid's centre
_POSE_ATTEMPTS = 30
_FARTHEST = 10.0
_CONTACT_REACH = 0.5  # metres behind the near plants
_MID_GREY = 0.2
_ROUGHNESS = 0.008  # metres


class Backdrop(Enum):
    ROWS = "rows"  # more rows, gutters and a floor
    WALL = "wall"
    NOTHING = "nothing"


class DepthModel(Enum):
    EXACT = "exact"
    FAULTS = "faults"  # the field preset's drawn faults
    STEREO = "stereo"  # matched from a rendered pair


@dataclass(frozen=True)
class Row:
    """What a greenhouse is built from."""

    crop: Crop
    backdrop: Backdrop = Backdrop.ROWS
    balls: int = 0

    @classmethod
    def random(cls, rng: np.random.Generator, leafiness: float | None = None) -> Row:
        crop = Crop.random(rng)
        if rng.random() < _COMPACT:
            crop = crop.compact(rng)
        if leafiness is not None:
            crop = replace(crop, leafiness=leafiness)
        backdrop = list(Backdrop)[rng.choice(3, p=[0.7, 0.2, 0.1])]
        return cls(crop, backdrop, balls=int(rng.integers(2, 14)) * (rng.random() < 0.2))

    @classmethod
    def hard(cls, rng: np.random.Generator) -> Row:
        """Few leaves, and many side shoots that are as thin as a peduncle and pass the fruit."""
        row = cls.random(rng, leafiness=rng.uniform(0, 0.3) * (rng.random() < 0.5))
        crop = replace(row.crop, side_shoots=rng.uniform(3, 9), shoot_girth=rng.uniform(0.45, 1))
        return replace(row, crop=crop)


@dataclass(frozen=True)
class Conditions:
    """How one photograph is taken. The defaults are benign; `random` draws the preset's."""

    lamp: tuple[float, float, float] = LAMPS["white"]  # gains on 8-bit red, green and blue
    exposure: float = 1.0  # a gain on all three
    backlit: bool = False
    depth: DepthModel = DepthModel.FAULTS
    fault_severity: float = 0.3  # 1 is a poor camera
    flattening: float = 0.0  # share of each fruit's bulge that its depth lacks
    bulges: int = 0  # false domes in the depth of leaves and background
    blunders: bool = False  # patches of depth that are far off, or lost
    gripper: bool = False
    picture: np.ndarray | None = None  # (H, W, 3) uint8, without fruit; covers walls, floor and sky
    pictured_leaves: bool = False  # it covers the leaves too

    @classmethod
    def random(cls, rng: np.random.Generator) -> Conditions:
        lamp = np.array(LAMPS[rng.choice(list(LAMPS), p=[0.72, 0.11, 0.1, 0.07])])
        red, green, blue = lamp ** rng.uniform(0.5, 1.2)
        return cls(
            lamp=(red, green, blue),
            exposure=rng.uniform(1.3, 2.4) if rng.random() < 0.12 else 1.0,
            backlit=rng.random() < 0.15,
            depth=list(DepthModel)[rng.choice(3, p=[0.1, 0.55, 0.35])],
            fault_severity=rng.uniform(0, 0.35) if rng.random() < 0.5 else rng.uniform(0.35, 1.1),
            flattening=rng.uniform(0.5, 1) * (rng.random() < 0.2),
            bulges=int(rng.integers(4, 30)) * (rng.random() < 0.25),
            blunders=rng.random() < 0.1,
            gripper=rng.random() < 0.15,
        )


@dataclass(frozen=True)
class Greenhouse:
    scene: Scene  # in the world; the near row's trusses come first
    sights: np.ndarray  # (N, 3) what a camera may aim at: the near row's trusses, and any balls


def build_row(rng: np.random.Generator, row: Row) -> Greenhouse:
    near = grow_crop(rng, row.crop)
    fruit = fruit_spheres(near.trusses)
    plants = np.concatenate([fruit, stem_spheres(near.stems)])
    if row.backdrop is Backdrop.ROWS or rng.random() < 0.3:
        add_gutter(rng, near.solids, row.crop.bed, fruit)
    scene = Scene()
    scene.extend(near)
    # Copies stand far enough off that no truss of one row reaches into another.
    front, back = plants[:, 1].min() - 0.05, plants[:, 1].max() + 0.05
    if row.backdrop is Backdrop.ROWS:
        distance = max(rng.uniform(0.7, 1.6), 2 * back)
        period = max(ROW_LENGTH, np.ptp(fruit[:, 0]) + 0.1) if len(fruit) else ROW_LENGTH
        first = rng.uniform(-0.7, -0.3) * period
        half_turn = np.diag([-1.0, -1, 1])
        scene.extend(near.moved(Transform(half_turn, np.array([first, distance, 0]))))
        further = distance + back - front
        scene.extend(near.moved(Transform(half_turn, np.array([first + period, further, 0]))))
        add_roof(rng, scene.solids)
        add_floor(rng, scene.solids, row.crop.foliage, fruit)
        add_far_rows(rng, scene.solids, row.crop.foliage.green, further + rng.uniform(0.5, 1.5))
    elif row.backdrop is Backdrop.WALL:
        add_wall(rng, scene.solids, back + log_uniform(rng, 0.05, 2.5))
    balls = add_balls(rng, scene.solids, row.balls, row.crop.bed, plants)
    sights = np.array([*(truss.centres.mean(0) for truss in near.trusses), *balls]).reshape(-1, 3)
    central = sights[np.abs(sights[:, 0]) < 0.35 * ROW_LENGTH]
    return Greenhouse(scene, central if len(central) else np.array([[0, 0, row.crop.bed + 0.6]]))


def aisle_pose(
    rng: np.random.Generator, greenhouse: Greenhouse, distance: float | None = None
) -> Transform:
    """From the optical frame to the world, for a camera `distance` metres from some truss."""
    centres = greenhouse.scene.solids.columns()[1]
    if distance is None:
        distance = rng.uniform(0.3, 0.7) if rng.random() < 0.8 else rng.uniform(0.25, 1)
    poses = []
    rooms = []
    for _ in range(_POSE_ATTEMPTS):
        # Low trusses are the ripe ones, at which a robot looks most.
        sight = min(rng.choice(greenhouse.sights, 2), key=lambda point: point[2])
        yaw, pitch = np.clip(rng.normal(size=2) * [0.45, 0.35], -_GREATEST_TURN, _GREATEST_TURN)
        forward = headings(np.pi / 2 + yaw, pitch)
        position = sight + [0, 0, 0.04] + rng.normal(size=3) * 0.09 * distance - forward * distance
        roll = rng.uniform(-np.pi, np.pi) if rng.random() < 0.2 else rng.normal() * 0.08
        upright = frames_along(forward, np.cross(forward, [0, 0, 1]))
        poses.append(Transform(upright @ Rotation.from_rotvec([0, 0, roll]).as_matrix(), position))
        in_aisle = position[1] < -0.15 and position[2] > 0.15
        rooms.append(cdist(position[None], centres).min() * in_aisle)
        if rooms[-1] > _ELBOW_ROOM:
            break
    return poses[np.argmax(rooms)]


def photograph_row(
    rng: np.random.Generator,
    greenhouse: Greenhouse,
    camera: Camera,
    pose: Transform,
    conditions: Conditions | None = None,
) -> Frame:
    """The frame from `pose`. Its scene is what lies near the view, in the optical frame."""
    conditions = conditions or Conditions.random(rng)
    scene = scene_in_view(greenhouse.scene, camera, pose.inverse())
    solids = scene.solids
    if conditions.gripper:
        add_gripper(rng, solids, camera, fruit_spheres(scene.trusses))
    shapes, centres, axes, *_, kinds = solids.columns()
    true_depth, owner, normals, outlines = raycast_crowd(
        camera, Transform.identity(), shapes, centres, axes, measured=kinds == Kind.FRUIT
    )
    bounded = np.minimum(true_depth, _FARTHEST)
    points = camera.unproject(bounded)
    focus = points[camera.height // 2, camera.width // 2]
    focus = focus / focus[2] * min(np.quantile(bounded[::8, ::8], 0.15) + 0.1, 0.9)
    daylight = Daylight.random(
        rng, greenhouse.scene.solids, pose, focus.astype(float), conditions.backlit
    )
    # On a far backdrop a contact shadow would be a halo around each plant.
    close = (1 - (bounded - np.float32(focus[2])) / _CONTACT_REACH).clip(0, 1)
    shadow = contact_shadows(rng, bounded, camera.fx) * close * np.float32(0.7)
    light = daylight.shine(solids, np.zeros(3), points, owner, normals, shadow)
    if conditions.picture is not None:
        is_backdrop = np.append(np.abs(axes).max((1, 2)) >= HOUSE / 2, True)[owner]
        is_backdrop |= conditions.pictured_leaves & np.append(kinds == Kind.LEAF, False)[owner]
        light[is_backdrop] = picture_light(rng, conditions.picture, *owner.shape)[is_backdrop]
    colour = _sensed_colour(rng, light, conditions)
    frame = label_frame(camera, scene, colour, true_depth, true_depth, owner, outlines)
    depth = _sensed_depth(rng, frame, owner, daylight, conditions)
    return replace(
        frame, depth=add_blunders(rng, depth, camera.fx) if conditions.blunders else depth
    )


def _sensed_colour(
    rng: np.random.Generator, light: np.ndarray, conditions: Conditions
) -> np.ndarray:
    # Foliage is dark, so the camera opens up further than `expose` alone would.
    light = light * np.float32(np.sqrt(_MID_GREY / np.minimum(light[::8, ::8], 1).mean()))
    # Most cameras roll highlights off before they clip them.
    shoulder = np.float32(rng.uniform(0, 1.2))
    light *= (1 + shoulder / 2) / (1 + shoulder * light)
    # Linear light goes as the square of an 8-bit value.
    return expose(rng, light, (np.array(conditions.lamp) * conditions.exposure) ** 2)


def _sensed_depth(
    rng: np.random.Generator,
    frame: Frame,
    owner: np.ndarray,
    daylight: Daylight,
    conditions: Conditions,
) -> np.ndarray:
    camera = frame.camera
    solids = frame.scene.solids
    true_depth = np.minimum(frame.true_depth, _FARTHEST)
    shaped = true_depth
    if conditions.flattening:
        shaped = flatten_fruit(rng, shaped, owner, solids, camera.fx, conditions.flattening)
    if conditions.bulges:
        shaped = add_bulges(rng, shaped, frame.kinds, camera, conditions.bulges)
    if conditions.depth is DepthModel.EXACT:
        return np.where(shaped < _FARTHEST, shaped, 0)
    if conditions.depth is DepthModel.FAULTS:
        return measure_depth(rng, shaped, glare(frame.colour), camera.fx, conditions.fault_severity)
    matched = stereo_depth(rng, solids, daylight, camera, true_depth, conditions.fault_severity)
    # False shapes take on the matcher's roughness, or their smoothness would give them away.
    rough = shaped + (matched - true_depth).clip(-_ROUGHNESS, _ROUGHNESS)
    return np.where((shaped != true_depth) & (matched > 0), rough, matched)


def row_frame(
    rng: np.random.Generator,
    camera: Camera = DEFAULT_CAMERA,
    row: Row | None = None,
    conditions: Conditions | None = None,
) -> Frame:
    """One view of a new row. Many views of one `build_row` cost much less each."""
    greenhouse = build_row(rng, row or Row.random(rng))
    return photograph_row(rng, greenhouse, camera, aisle_pose(rng, greenhouse), conditions)
