"""Works out from the points themselves which way the camera looked, and that it was one."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from pcc_ensemble_ros.cropping import layers, pixel_rays
from pcc_ensemble_ros.cropping.normalise import Normalisation
from pcc_ensemble_ros.cropping.sampling import sample_of
from pcc_ensemble_ros.cropping.scan_order import Sighting, locate_cameras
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
_FEWEST_POINTS = 100  # with fewer, the lack of points is the fault to name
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

    def in_input_frame(self, normalisation: Normalisation) -> Normalisation:
        if self._is_optical:
            return normalisation
        axes, origin = map(normalisation.centre.new_tensor, (self.axes, self.origin))
        return normalisation._replace(
            centre=torch.addmm(origin, normalisation.centre, axes), axes=normalisation.axes @ axes
        )


AS_GIVEN = Viewpoint(_OPTICAL, np.zeros(3))


def _within(optical: np.ndarray, tangent: float, margin: float = 0.0) -> np.ndarray:
    """(N,) whether each of (N, 3) points lies in a square view."""
    x, y, z = optical.T
    return np.maximum(np.abs(x), np.abs(y)) + margin < tangent * z


def _aimed(axes: np.ndarray, sample: np.ndarray, heading: np.ndarray) -> np.ndarray:
    """`axes`, turned to the middle of the view if the frame is tilted against its camera."""
    if _within(sample @ axes.T, _USUAL_TANGENT).all():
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

    If `camera_needed`, a cloud that is not one view from about there is refused. Otherwise a cloud
    that lies around its camera, such as an object centred on the origin, is taken as seen along z.
    """
    camera = cloud.camera or Transform.identity()
    sightings = locate_cameras(cloud.points, camera.translation)
    if camera_needed:
        _check_sightings(cloud, sightings, camera.translation)
    best = max(sightings, key=lambda sighting: sighting.share, default=None)
    if best is not None:
        # Even the few centimetres from a colour frame to the depth sensor would lose fruit.
        camera = replace(camera, translation=best.place)

    sample = camera.inverse()(sample_of(cloud, _SAMPLES).points.astype(float))
    ranges = np.linalg.norm(sample, axis=1)
    _check_units(ranges, camera_needed)
    heading = (sample / np.maximum(ranges, 1e-9)[:, None]).mean(0)
    axes = _CONVENTIONS[int((np.array(_CONVENTIONS)[:, 2] @ heading * _PREFERENCES).argmax())]
    axes = _aimed(axes, sample, heading)
    ahead = _within(sample @ axes.T, WIDEST_TANGENT, margin=NEAREST_DEPTH).mean()
    viewpoint = Viewpoint(axes @ camera.rotation.T, camera.translation)

    if not camera_needed:
        if ahead > 0.9:
            return viewpoint
        return Viewpoint(_OPTICAL, cloud.points.mean(0, dtype=float) - [0, 0, _STAND_OFF])
    if ahead <= 0.5:
        raise _misplaced(cloud, "no camera at {place} could have seen these points")
    if best is None or best.share < _DECISIVE_SHARE:
        _check_layers(cloud, viewpoint)
        if best is None and len(cloud) >= _FEWEST_POINTS:
            _check_vouched(cloud, viewpoint)
    return viewpoint


def _check_units(ranges: np.ndarray, camera_needed: bool) -> None:
    if (ranges > _IMPLAUSIBLE_RANGE).mean() > 0.95:
        raise InputError(
            f"the points lie about {np.median(ranges):.0f} units from the camera, which suggests "
            "millimetres; give them in metres, or set units (--units mm). For a cloud in a world "
            "frame, set camera_frame"
        )
    if camera_needed and (ranges < 2 * NEAREST_DEPTH).mean() > 0.5:
        raise InputError(
            f"the points lie about {np.median(ranges):.2g} m from the camera, too near for any to "
            "measure; check units, or a depth image's depth_scale"
        )


def _check_sightings(cloud: Cloud, sightings: list[Sighting], expected: np.ndarray) -> None:
    places = np.array([sighting.place for sighting in sightings]).reshape(-1, 3)
    apart = np.linalg.norm(places[:, None] - places, axis=2).max(initial=0)
    if apart > _CAMERA_REACH:
        raise InputError(
            f"the cloud is merged from several views, taken up to {apart:.2f} m apart; give each "
            "camera's cloud on its own"
        )
    offset = np.linalg.norm(places - expected, axis=1).max(initial=0)
    if offset > _CAMERA_REACH:
        raise _misplaced(cloud, f"the cloud was taken {offset:.2f} m away from {{place}}")


def _optical_sample(cloud: Cloud, viewpoint: Viewpoint, count: int) -> np.ndarray:
    sample = sample_of(Cloud(cloud.points), count).points
    return viewpoint.to_optical(torch.from_numpy(sample)).numpy()


def _check_vouched(cloud: Cloud, viewpoint: Viewpoint) -> None:
    """Once its order is lost, only its pixels' rays or someone's word can place a cloud."""
    if cloud.camera is not None and not cloud.camera_guessed:
        return
    if not pixel_rays.on_pixel_rays(_optical_sample(cloud, viewpoint, pixel_rays.SAMPLES)):
        raise InputError(
            "the cloud is filtered, moved or merged, so its points do not show where its camera "
            "was; if it is one view in its camera's own frame, set camera_at_origin "
            "(--camera-at-origin true), or else place the camera with camera_frame or a PCD "
            "file's VIEWPOINT"
        )


def _check_layers(cloud: Cloud, viewpoint: Viewpoint) -> None:
    optical = _optical_sample(cloud, viewpoint, layers.SAMPLES)
    if layers.is_layered(optical, _CAMERA_REACH):
        raise _misplaced(
            cloud,
            "seen from {place}, surfaces lie behind one another, so the cloud was taken from "
            "elsewhere, or is a map merged from several views",
        )


def _misplaced(cloud: Cloud, cause: str) -> InputError:
    is_placed = cloud.camera is not None and cloud.camera.translation.any()
    place = "the place given for its camera" if is_placed else "its origin"
    return InputError(
        f"{cause.format(place=place)}; give one view in its camera's own frame, or say where the "
        "camera was with camera_frame or a PCD file's VIEWPOINT"
    )
