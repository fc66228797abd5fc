"""The thesis preset: one five-fruit truss, seen from the side by an exact depth camera."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.simulation.frames import Frame, photograph
from pcc_ensemble_ros.simulation.geometry import frames_along
from pcc_ensemble_ros.simulation.plants import Looks
from pcc_ensemble_ros.simulation.scenes import Scene
from pcc_ensemble_ros.simulation.truss import Variety, grow_truss

POINTS = 2048
TRAINING_SAMPLES, VALIDATION_SAMPLES = 3000, 500
_CAMERA = Camera.centred(320, 320, 430.0)
_DISTANCE = 0.5


def thesis_frame(rng: np.random.Generator) -> Frame:
    truss = grow_truss(rng, replace(Variety(), stiffness=rng.uniform(0.15, 0.9)), hanging=True)
    side_view = frames_along(np.array([0, -1.0, 0]), np.array([1.0, 0, 0]))
    truss = truss.moved(-truss.centres.mean(0)).moved(np.array([0, 0, _DISTANCE]), side_view)
    scene = Scene()
    scene.add(
        rng, truss, Looks(np.ones(len(truss.fruits)), np.array([0.3, 0.5, 0.2]), calyces=False)
    )
    return photograph(rng, scene, _CAMERA, fault_severity=None)


def thesis_pair(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The partial and the complete cloud, each (2048, 3), in metres in the optical frame."""
    frame = thesis_frame(rng)
    partial = rng.choice(frame.cloud().points, POINTS, replace=False)
    return partial, frame.scene.trusses[0].surface(rng, POINTS)
