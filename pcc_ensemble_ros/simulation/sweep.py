"""One greenhouse scene, photographed by a camera that swings around it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.simulation.frames import Frame, photograph
from pcc_ensemble_ros.simulation.scenes import Layout, build_scene

# The first view's optical axes in a world whose x points at the plants and whose z is up.
WORLD = Transform(np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]]), np.array([0, 0, 1.0]))


def sweep(
    seed: int, camera: Camera, layout: Layout, frames: int, degrees: float
) -> Iterator[tuple[Frame, Transform]]:
    """Each frame, with the camera's pose in the world. Light and sensor stay the same."""
    scene, pivot = (
        build_scene(np.random.default_rng(seed), camera, layout),
        np.array([0, 0, layout.distance]),
    )
    for angle in np.linspace(-degrees / 2, degrees / 2, frames):
        turn = Rotation.from_euler("y", angle, degrees=True).as_matrix()
        into_view = Transform(turn, pivot - turn @ pivot)
        seen = scene.moved(into_view)
        frame = photograph(np.random.default_rng([seed, 1]), seen, camera, layout.fault_severity)
        yield frame, WORLD.after(into_view.inverse())
