"""The frame from which RViz looks: upright, centred on the trusses, with x towards them.

RViz orbits about its fixed frame's z axis and knows nothing of where the trusses are, so no saved
view fits every camera and target frame. In this frame one does.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from pcc_ensemble_ros.cropping.viewpoint import find_viewpoint
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.messages.geometry import Make, tf_message
from pcc_ensemble_ros.results import Result

EYE_DISTANCE = 0.7  # metres behind the frame's origin; the Distance in config/ensemble.rviz
_HALF_VIEW = np.array([0.58, 0.41])  # tangents of half of RViz's field of view, across and up
_LABEL_ROOM = 0.12  # metres around the trusses
_STEEPEST_SINE = np.sin(np.radians(60))  # a camera that looks more steeply along z has its own up
_OUT_OF_SIGHT = 0.6  # metres from every truss that the view was aimed at
_Z = np.array([0.0, 0, 1])


def _upright_axes(scene: Cloud, to_target: Transform) -> np.ndarray:
    """(3, 3) whose columns are forward, left and up in the results' frame."""
    _, down, forward = find_viewpoint(scene, camera_needed=False).axes @ to_target.rotation.T
    up = _Z if abs(forward @ _Z) < _STEEPEST_SINE else -down
    left = np.cross(up, forward)
    left /= np.linalg.norm(left)
    return np.column_stack([np.cross(left, up), left, up])


def view_pose(scene: Cloud, to_target: Transform, result: Result) -> Transform:
    """From the view's frame to the result's. `scene` is in metres in the input's frame."""
    axes = _upright_axes(scene, to_target)
    if not result.trusses:
        return Transform(axes, to_target(np.median(scene.points, axis=0).astype(float)))
    points = np.concatenate([truss.cloud.points for truss in result.trusses]) @ axes
    middle = (points.min(0) + points.max(0)) / 2
    offsets = points - middle
    sideways = np.abs(offsets[:, 1:]) + _LABEL_ROOM
    distance_needed = ((sideways / _HALF_VIEW).max(1) - offsets[:, 0]).max()
    middle[0] -= max(distance_needed - EYE_DISTANCE, 0)
    return Transform(axes, axes @ middle)


class ViewFrame:
    """Stays where it is while it shows a truss, so that the picture holds still."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._parent: str | None = None
        self._framed = np.zeros((0, 3))  # the places of the trusses that it was aimed at

    def follow(
        self, make: Make, header: Any, scene: Cloud, to_target: Transform, result: Result
    ) -> Any:
        """A message for /tf_static if the frame must move, or else None."""
        places = np.array([truss.pose.position for truss in result.trusses]).reshape(-1, 3)
        in_sight = (np.linalg.norm(places[:, None] - self._framed, axis=-1) < _OUT_OF_SIGHT).any()
        placed = header.frame_id == self._parent
        if not len(scene) or (placed and (in_sight or not len(places))):
            return None
        self._parent = header.frame_id
        self._framed = places
        pose = view_pose(scene, to_target, result)
        return tf_message(make, header, self._name, pose)
