"""What the segmenter learns from: a frame as the cropper draws it, with per-pixel truth."""

from __future__ import annotations

import numpy as np
import torch

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.ops.rasterize import rasterize
from pcc_ensemble_ros.simulation.frames import Frame
from pcc_ensemble_ros.simulation.geometry import log_uniform
from pcc_ensemble_ros.simulation.truss import Organ, Truss

from .records import image_fields, store_image

HEIGHT, WIDTH = 192, 256
DEEPEST = 6.0
_PARTS = 256  # part 0 is everything that is not truss
SCENE_RECORD = np.dtype(
    [
        *image_fields(HEIGHT, WIDTH),
        ("parts", "u1", (HEIGHT, WIDTH)),
        ("principal_point", "f4", (2,)),
        ("trusses", "u1", (_PARTS,)),
        ("is_fruit", "?", (_PARTS,)),
        ("anchors", "f4", (_PARTS, 3)),
    ]
)


def random_window(rng: np.random.Generator, record_focal: float) -> Camera:
    """A part of some camera's image, as wide as one record."""
    focal = rng.uniform(380, 520) if rng.random() < 0.5 else log_uniform(rng, 200, 900)
    width, height = int(WIDTH * focal / record_focal), int(HEIGHT * focal / record_focal)
    cx, cy = rng.uniform(-1, 1, 2) * [0.4, 0.2] * focal + [width / 2, height / 2]
    return Camera(width, height, focal, focal, cx, cy)


def _anchors(truss: Truss) -> np.ndarray:
    """Where each node should vote: between its joint on the rachis and the truss's middle."""
    joints = np.arange(len(truss.parents))
    for _ in range(2):
        joints = np.where(truss.organs[joints] >= Organ.PEDICEL, truss.parents[joints], joints)
    return 0.4 * truss.positions[joints] + 0.6 * truss.centres.mean(0)


def scene_record(rng: np.random.Generator, frame: Frame, focal: float) -> np.ndarray:
    camera, cloud = frame.camera, frame.cloud()
    zoom = focal / camera.fx
    cx, cy = np.array([camera.cx, camera.cy]) * zoom + rng.uniform(-0.5, 0.5, 2)
    raster = rasterize(
        torch.from_numpy(cloud.points),
        torch.from_numpy(cloud.colours),
        torch.zeros(len(cloud), dtype=torch.int16),
        torch.tensor(Camera(WIDTH, HEIGHT, focal, focal, cx, cy).matrix[None], dtype=torch.float32),
        torch.tensor([zoom], dtype=torch.float32),
        (HEIGHT, WIDTH),
    )
    record = np.zeros((), SCENE_RECORD)
    store_image(record, raster, 0, DEEPEST)
    rows = np.rint((np.arange(HEIGHT) - cy) / zoom + camera.cy).clip(0, camera.height - 1)
    columns = np.rint((np.arange(WIDTH) - cx) / zoom + camera.cx).clip(0, camera.width - 1)
    parts = np.where(frame.truss_labels() >= 0, frame.parts + 1, 0)
    record["parts"] = parts[np.ix_(rows.astype(int), columns.astype(int))] * (record["depth"] > 0)
    record["principal_point"] = cx, cy
    for index, truss in enumerate(frame.scene.trusses):
        nodes = slice(*frame.scene.first_parts[index : index + 2] + 1)
        record["trusses"][nodes] = index + 1
        record["is_fruit"][nodes] = truss.organs == Organ.FRUIT
        record["anchors"][nodes] = _anchors(truss)
    return record
