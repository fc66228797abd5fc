"""Works out from the points themselves which way the camera looked, and that it was one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation
from torch import Tensor

from pcc_ensemble_ros.cropping import layers
from pcc_ensemble_ros.cropping.normalise import Normalisation
from pcc_ensemble_ros.cropping.sampling import sample_of
from pcc_ensemble_ros.cropping.scan_order import locate_cameras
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
_SAMPLES = 1000
_IMPLAUSIBLE_RANGE = 50.0
_STAND_OFF = 0.5
_USUAL_TANGENT = 1.15  # the border of a view of 98 degrees
_LEAST_TILT = np.radians(5)
_CAMERA_REACH = 0.075  # metres from a camera's colour frame or body to its depth sensor
_DECISIVE_SHARE = 1 / 3  # of the scan order's evidence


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


def _aimed(axes: np.ndarray, sample: np.ndarray, heading: np.ndarray) -> np.ndarray:
    """`axes`, turned to the middle of the view if the frame is tilted against its camera."""
    optical = sample @ axes.T
    if (np.abs(optical[:, :2]).max(1) < _USUAL_TANGENT * optical[:, 2]).all():
        return axes
    turned = _turned(axes, heading)
    # The mean ray leans to where depth is dense, and the view's borders do not.
    optical = sample @ turned.T
    angles = np.arctan2(optical[:, :2].T, optical[:, 2])
    middle = np.append(np.tan((angles.min(1) + angles.max(1)) / 2), 1) @ turned
    if middle @ axes[2] > np.cos(_LEAST_TILT) * np.linalg.norm(middle):
        return axes
    return _turned(axes, middle)


def _turned(axes: np.ndarray, forward: np.ndarray) -> np.ndarray:
    """`axes` after the shortest turn that makes them look along `forward`."""
    pivot = np.cross(axes[2], forward)
    sine = np.linalg.norm(pivot)
    angle = np.arctan2(sine, axes[2] @ forward)
    return Rotation.from_rotvec(pivot * angle / max(sine, 1e-12)).apply(axes)


def find_viewpoint(cloud: Cloud, camera_needed: bool) -> Viewpoint:
    """A camera at `cloud.camera`, or else at the origin, that faces the points.

    If `camera_needed`, a cloud that is not one view from there is refused. Otherwise a cloud that
    lies around that place, such as an object centred on the origin, is taken as seen along z.
    """
    camera = cloud.camera or Transform.identity()
    sample = camera.inverse()(sample_of(cloud, _SAMPLES).points.astype(float))
    ranges = np.linalg.norm(sample, axis=1)
    if (ranges > _IMPLAUSIBLE_RANGE).mean() > 0.95:
        raise InputError(
            f"the points lie about {np.median(ranges):.0f} units from the camera, which suggests "
            "millimetres; give them in metres, or set units (--units mm). For a cloud in a world "
            "frame, set camera_frame"
        )
    heading = (sample / np.maximum(ranges, 1e-9)[:, None]).mean(0)
    axes = _CONVENTIONS[int((np.array(_CONVENTIONS)[:, 2] @ heading * _PREFERENCES).argmax())]
    axes = _aimed(axes, sample, heading)
    optical = sample @ axes.T
    ahead = np.abs(optical[:, :2]).max(1) + NEAREST_DEPTH < WIDEST_TANGENT * optical[:, 2]
    if ahead.mean() > (0.5 if camera_needed else 0.9):
        viewpoint = Viewpoint(axes @ camera.rotation.T, camera.translation)
        if camera_needed:
            _check_one_view(cloud, viewpoint)
        return viewpoint
    if camera_needed:
        raise _misplaced(cloud, "no camera at {place} could have seen these points")
    return Viewpoint(_OPTICAL, cloud.points.mean(0, dtype=float) - [0, 0, _STAND_OFF])


def _check_one_view(cloud: Cloud, viewpoint: Viewpoint) -> None:
    sightings = locate_cameras(cloud.points, viewpoint.origin)
    places = np.array([sighting.place for sighting in sightings]).reshape(-1, 3)
    if (pdist(places) > _CAMERA_REACH).any():
        raise InputError(
            "the cloud is merged from several views, taken up to "
            f"{pdist(places).max():.2f} m apart; give each camera's cloud on its own"
        )
    offset = np.linalg.norm(places - viewpoint.origin, axis=1).max(initial=0)
    if offset > _CAMERA_REACH:
        raise _misplaced(cloud, f"the cloud was taken {offset:.2f} m away from {{place}}")
    if sum(sighting.share for sighting in sightings) > _DECISIVE_SHARE:
        return
    sample = sample_of(cloud, layers.SAMPLES).points
    optical = viewpoint.to_optical(torch.from_numpy(sample)).numpy()
    if layers.is_layered(optical, _CAMERA_REACH):
        raise _misplaced(
            cloud,
            "seen from {place}, surfaces lie behind one another, so the cloud was taken from "
            "elsewhere, or is a map merged from several views",
        )


def _misplaced(cloud: Cloud, cause: str) -> InputError:
    place = "its origin" if cloud.camera is None else "the place given for its camera"
    return InputError(
        f"{cause.format(place=place)}; give one view in its camera's own frame, or say where the "
        "camera was with camera_frame or a PCD file's VIEWPOINT"
    )
