"""The scenes of the demo and the benchmark."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.simulation.crop import Crop
from pcc_ensemble_ros.simulation.frames import DEFAULT_CAMERA, Frame, field_frame
from pcc_ensemble_ros.simulation.rows import Conditions, Row, build_row, photograph_row
from pcc_ensemble_ros.simulation.scenes import Layout

DEMO_SEED = 18
SWEEP_SEED = 46
CAMERA_FRAME = "camera_depth_optical_frame"
_FACING_THE_ROW = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
_STAND_OFF = 0.0, -0.46, 0.12  # metres from a ripe truss


def greenhouse_layout(trusses: int) -> Layout:
    """Trusses that hang behind leaves, half a metre from an upright camera."""
    return Layout(trusses=trusses, distance=0.5, occluders=0.7, fault_severity=0.35)


def greenhouse_frame(seed: int, camera: Camera = DEFAULT_CAMERA, trusses: int = 3) -> Frame:
    return field_frame(np.random.default_rng(seed), camera, greenhouse_layout(trusses))


def demo_frame(seed: int, camera: Camera = DEFAULT_CAMERA) -> Frame:
    """A well-kept row, as a level camera in the aisle sees its lowest trusses."""
    rng = np.random.default_rng(seed)
    crop = Crop.random(rng)
    crop = replace(
        crop,
        habit=replace(crop.habit, squeeze=0),
        plant_spacing=0.35,
        truss_spacing=0.24,
        leafiness=0.12,
        ripeness=1.2,
        picked=0,
    )
    greenhouse = build_row(rng, Row(crop))
    lowest = greenhouse.sights[greenhouse.sights[:, 2].argsort()[:3]].mean(0)
    pose = Transform(_FACING_THE_ROW, lowest + _STAND_OFF)
    return photograph_row(rng, greenhouse, camera, pose, Conditions(fault_severity=0.15))
