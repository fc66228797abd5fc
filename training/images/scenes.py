"""What the segmenter learns from: a frame as the cropper draws it, with per-pixel truth."""

from __future__ import annotations

from functools import cache

import numpy as np
import torch

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.ops.rasterize import rasterize
from pcc_ensemble_ros.simulation.frames import Frame
from pcc_ensemble_ros.simulation.geometry import log_uniform
from pcc_ensemble_ros.simulation.scenes import Scene
from pcc_ensemble_ros.simulation.truss import Organ

from .organ_targets import organ_fields, store_fruit_targets, store_stalk_targets
from .records import image_fields, store_image

HEIGHT, WIDTH = 192, 256
DEEPEST = 6.0
_PARTS = 256  # part 0 is everything that is not truss
_TOWARDS_JOINT = 0.4  # a node votes for a place this far from its truss's middle to its joint


@cache
def scene_dtype(profile: Profile) -> np.dtype:
    return np.dtype(
        [
            *image_fields(HEIGHT, WIDTH),
            ("parts", "u1", (HEIGHT, WIDTH)),
            ("principal_point", "f4", (2,)),
            ("trusses", "u1", (_PARTS,)),
            ("is_fruit", "?", (_PARTS,)),
            ("anchors", "f4", (_PARTS, 3)),
            ("fruit_only", "?"),
            *organ_fields(HEIGHT // profile.stride, WIDTH // profile.stride),
        ]
    )


def random_window(rng: np.random.Generator, record_focal: float) -> Camera:
    """A part of some camera's image, as wide as one record."""
    focal = rng.uniform(380, 520) if rng.random() < 0.5 else log_uniform(rng, 200, 900)
    width, height = int(WIDTH * focal / record_focal), int(HEIGHT * focal / record_focal)
    cx, cy = rng.uniform(-1, 1, 2) * [0.4, 0.2] * focal + [width / 2, height / 2]
    return Camera(width, height, focal, focal, cx, cy)


def _store_parts(record: np.ndarray, scene: Scene, nodes: np.ndarray) -> None:
    """`nodes` is an image of the scene's nodes, or -1. Those that would vote alike share a part."""
    shown, pixel_nodes = np.unique(nodes[nodes >= 0], return_inverse=True)
    trusses = np.searchsorted(scene.first_parts, shown, side="right") - 1
    joints = np.zeros(len(shown), int)
    is_fruit = np.zeros(len(shown), bool)
    anchors = np.zeros((len(shown), 3))
    for index in np.unique(trusses):
        truss = scene.trusses[index]
        own = trusses == index
        within = shown[own] - scene.first_parts[index]
        joints[own] = truss.joints[within]
        is_fruit[own] = truss.organs[within] == Organ.FRUIT
        to_joint = truss.positions[joints[own]] - truss.centres.mean(0)
        anchors[own] = truss.centres.mean(0) + _TOWARDS_JOINT * to_joint

    # A crowded frame has more joints than a record has parts, so neighbours share one.
    for merged in 2 ** np.arange(12):
        keys = np.column_stack([trusses, is_fruit, joints // merged])
        _, first, parts = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        if len(first) < _PARTS:
            break
    first = first[: _PARTS - 1]
    numbers = slice(1, len(first) + 1)
    record["parts"][nodes >= 0] = np.minimum(parts.ravel() + 1, len(first))[pixel_nodes]
    record["trusses"][numbers] = np.unique(trusses, return_inverse=True)[1][first] + 1
    record["is_fruit"][numbers] = is_fruit[first]
    record["anchors"][numbers] = anchors[first]


def scene_record(rng: np.random.Generator, frame: Frame, profile: Profile) -> np.ndarray:
    camera = frame.camera
    cloud = frame.cloud()
    focal = profile.focal
    zoom = focal / camera.fx
    cx, cy = np.array([camera.cx, camera.cy]) * zoom + rng.uniform(-0.5, 0.5, 2)
    record_camera = Camera(WIDTH, HEIGHT, focal, focal, cx, cy)
    raster = rasterize(
        torch.from_numpy(cloud.points),
        torch.from_numpy(cloud.colours),
        torch.zeros(len(cloud), dtype=torch.int16),
        torch.tensor(record_camera.matrix[None], dtype=torch.float32),
        torch.tensor([zoom], dtype=torch.float32),
        (HEIGHT, WIDTH),
    )
    record = np.zeros((), scene_dtype(profile))
    store_image(record, raster, 0, DEEPEST)
    rows = np.rint((np.arange(HEIGHT) - cy) / zoom + camera.cy).clip(0, camera.height - 1)
    columns = np.rint((np.arange(WIDTH) - cx) / zoom + camera.cx).clip(0, camera.width - 1)
    nodes = np.where(frame.truss_labels() >= 0, frame.parts, -1)
    nodes = nodes[np.ix_(rows.astype(int), columns.astype(int))]
    nodes = np.where(record["depth"] > 0, nodes, -1)
    _store_parts(record, frame.scene, nodes)
    store_fruit_targets(record, frame, nodes, record_camera)
    if not frame.fruit_only:
        store_stalk_targets(record, frame, record_camera)
    record["fruit_only"] = frame.fruit_only
    record["has_organs"] = True
    record["principal_point"] = cx, cy
    return record
