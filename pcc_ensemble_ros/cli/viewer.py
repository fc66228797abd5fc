"""An Open3D window on a result."""

from __future__ import annotations

import os
import sys
from types import ModuleType

import numpy as np

from pcc_ensemble_ros.cropping.viewpoint import find_viewpoint
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.evaluation.picture import tinted
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.results import Result


def require_viewer() -> ModuleType:
    # Without a display, Open3D draws off screen and never returns.
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
        raise InputError("--show needs a display; use --picture instead")
    try:
        import open3d  # noqa: PLC0415 - large, and an optional extra
    except (ImportError, OSError) as error:
        raise InputError(
            f"--show needs Open3D, from the package's viewer extra: {error}"
        ) from error
    return open3d


def show(title: str, scene: Cloud, result: Result) -> None:
    """Returns when the window is closed."""
    if not len(scene):
        return
    open3d = require_viewer()
    window = open3d.visualization.Visualizer()
    if not window.create_window(title, 1280, 720):
        raise InputError("Open3D cannot open a window; use --picture instead")
    layers = [(t.cloud.points, tinted(t.cloud, t.observed)) for t in result.trusses]
    for index, (points, colours) in enumerate([*layers, (scene.points, scene.painted())]):
        geometry = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points.astype(float)))
        geometry.colors = open3d.utility.Vector3dVector(colours / 255)
        window.add_geometry(geometry, reset_bounding_box=index < max(len(layers), 1))
    _, down, forward = find_viewpoint(scene, camera_needed=False).axes.astype(np.float64)
    window.get_view_control().set_front(-forward)
    window.get_view_control().set_up(-down)
    window.run()
    window.destroy_window()
