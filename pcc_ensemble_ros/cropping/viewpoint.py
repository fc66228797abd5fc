"""Works out from the points themselves which way the camera looked."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from pcc_ensemble_ros.cropping.normalise import Normalisation
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.ops.rasterize import NEAREST_DEPTH
from pcc_ensemble_ros.ops.ray_density import WIDEST_TANGENT

# Rows are right, down and forward.
_OPTICAL = np.eye(3)
_CONVENTIONS = (
    _OPTICAL,
    np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]]),  # x forward, z up: ZED and Gazebo
    np.diag([1.0, -1, -1]),  # z backward, y up: OpenGL and phones
    np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),  # y forward, z up
)
_PREFERENCES = 1.5, 1.0, 1.5, 0.7  # a lone object may lie far off a camera's axis
_SAMPLES = 2000
_IMPLAUSIBLE_RANGE = 50.0
_STAND_OFF = 0.5


@dataclass(frozen=True)
class Viewpoint:
    """optical = (point - origin) @ axes.T"""

    axes: np.ndarray
    origin: np.ndarray

    @property
    def _is_optical(self) -> bool:
        return np.array_equal(self.axes, _OPTICAL) and not self.origin.any()

    def to_optical(self, points: Tensor) -> Tensor:
        if self._is_optical:
            return points
        return (points - points.new_tensor(self.origin)) @ points.new_tensor(self.axes.T)

    def from_optical(self, points: Tensor) -> Tensor:
        return points @ points.new_tensor(self.axes) + points.new_tensor(self.origin)

    def in_input_frame(self, normalisation: Normalisation) -> Normalisation:
        if self._is_optical:
            return normalisation
        axes, origin = map(normalisation.centre.new_tensor, (self.axes, self.origin))
        return normalisation._replace(
            centre=torch.addmm(origin, normalisation.centre, axes), axes=normalisation.axes @ axes
        )


AS_GIVEN = Viewpoint(_OPTICAL, np.zeros(3))


def find_viewpoint(cloud: Cloud, camera_needed: bool) -> Viewpoint:
    """A camera at `cloud.camera`, or else at the origin, with the axes, of those in use, that
    face the points best.

    A cloud that no such camera could have seen, such as an object centred on the origin, is
    refused if `camera_needed`, and otherwise taken as seen along z.
    """
    points = cloud.points
    camera = cloud.camera or Transform.identity()
    sample = camera.inverse()(points[:: max(len(points) // _SAMPLES, 1)].astype(float))
    ranges = np.linalg.norm(sample, axis=1)
    if np.quantile(ranges, 0.05) > _IMPLAUSIBLE_RANGE:
        raise InputError(
            f"the points lie about {np.median(ranges):.0f} units from the camera, which suggests "
            "millimetres; give them in metres, or set units (--units mm)"
        )
    heading = (sample / ranges[:, None]).mean(0)
    axes = _CONVENTIONS[int((np.array(_CONVENTIONS)[:, 2] @ heading * _PREFERENCES).argmax())]
    optical = sample @ axes.T
    ahead = np.abs(optical[:, :2]).max(1) + NEAREST_DEPTH < WIDEST_TANGENT * optical[:, 2]
    if ahead.mean() > (0.5 if camera_needed else 0.9):
        return Viewpoint(axes @ camera.rotation.T, camera.translation)
    if camera_needed:
        raise InputError(
            "no camera at the origin could have seen these points; give the cloud in its "
            "camera's own frame"
        )
    return Viewpoint(_OPTICAL, points.mean(0, dtype=float) - [0, 0, _STAND_OFF])
