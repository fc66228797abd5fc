"""The scenes of the demo and the benchmark."""

from __future__ import annotations

import numpy as np

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.simulation.frames import DEFAULT_CAMERA, Frame, field_frame
from pcc_ensemble_ros.simulation.scenes import Layout

DEMO_SEED = 46
CAMERA_FRAME = "camera_depth_optical_frame"


def greenhouse_layout(trusses: int) -> Layout:
    """Trusses that hang behind leaves, half a metre from an upright camera."""
    return Layout(trusses=trusses, distance=0.5, occluders=0.7, fault_severity=0.35)


def greenhouse_frame(seed: int, camera: Camera = DEFAULT_CAMERA, trusses: int = 3) -> Frame:
    return field_frame(np.random.default_rng(seed), camera, greenhouse_layout(trusses))
