"""A camera's calibration, from a message or a file, as the lens of its raw or rectified images.

P, binning and the region of interest are used as image_geometry uses them (REP 104).
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.cloud import check_count
from pcc_ensemble_ros.io.distortion import Distortion
from pcc_ensemble_ros.io.lens import Lens
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.schema import read_yaml
from pcc_ensemble_ros.settings import ImageKind

# As ROS 2, ROS 1, camera_calibration and OpenCV's samples name them.
_KEYS = {
    "width": ("width", "image_width"),
    "height": ("height", "image_height"),
    "k": ("k", "K", "camera_matrix", "cameraMatrix"),
    "d": ("d", "D", "distortion_coefficients", "dist_coeffs", "dist_coeff", "distCoeffs"),
    "r": ("r", "R", "rectification_matrix"),
    "p": ("p", "P", "projection_matrix"),
}
_OPENCV_DIALECT = re.compile(rb"%YAML:1\.\d|!!opencv-matrix")
_NAMES: dict[ImageKind, re.Pattern[str]] = {
    "raw": re.compile("image_raw"),
    "rectified": re.compile("(?<![a-z])(rect|rectified|undistorted)(?![a-z])"),
}
_SAME_MATRIX = 1e-4  # relative
_USUAL_RANGE = 0.5  # metres
_HARMLESS = 0.001  # metres by which a fruit may move at that range
_ACROSS_IMAGE = np.linspace(0, 1, 9)


@dataclass(frozen=True)
class CameraInfo:
    """The fields of a sensor_msgs/CameraInfo. A matrix that was not given is empty."""

    width: int
    height: int
    k: tuple[float, ...]
    r: tuple[float, ...]
    p: tuple[float, ...]
    distortion: Distortion
    binning: tuple[int, int]
    roi: tuple[int, int, int, int]  # left, top, width, height

    @property
    def image_size(self) -> tuple[float, float]:
        """Width and height. Binning may leave a fraction, which drivers round either way."""
        return self.roi[2] / self.binning[0], self.roi[3] / self.binning[1]

    def expect(self, size: tuple[int, int], name: str) -> None:
        """Refuse an image of this width and height unless the camera could have taken it."""
        width, height = self.image_size
        if abs(size[0] - width) >= 1 or abs(size[1] - height) >= 1:
            reduced = (width, height) != (self.width, self.height)
            raise InputError(
                f"{name} is {size[0]}x{size[1]}, but the camera info says {width:g}x{height:g}"
                f"{' after its binning and roi' if reduced else ''}; the images must be aligned, "
                "and the camera info their own"
            )


def _parse(fields: Mapping[str, Any]) -> CameraInfo:
    def given(name: str) -> Any:
        return next((fields[key] for key in _KEYS[name] if fields.get(key) is not None), ())

    def matrix(name: str) -> tuple[float, ...]:
        value = given(name)
        numbers = np.array(value["data"] if isinstance(value, dict) else value, float).ravel()
        if not np.isfinite(numbers).all():
            raise InputError(f"the camera info's {name} is not finite")
        return tuple(numbers.tolist()) if numbers.any() else ()

    width = int(given("width"))
    height = int(given("height"))
    check_count(width * height)
    region = fields.get("roi") or {}
    left, top, across, down = (
        int(region.get(name, 0)) for name in ("x_offset", "y_offset", "width", "height")
    )
    projection = matrix("p")
    if projection and projection[0] in (0, 1):  # left blank, or as the identity
        projection = ()
    model = "fisheye" if fields.get("fisheye_model") else fields.get("distortion_model") or ""
    info = CameraInfo(
        width,
        height,
        k=matrix("k"),
        r=matrix("r"),
        p=projection,
        distortion=Distortion(str(model), matrix("d")),
        binning=(max(int(fields.get("binning_x", 1)), 1), max(int(fields.get("binning_y", 1)), 1)),
        roi=(left, top, across or width, down or height),
    )
    if len(info.r) not in (0, 9) or len(info.p) not in (0, 12):
        raise InputError("the camera info's r must have 9 numbers, and its p 12")
    if min(*_intrinsics(info, "raw")[:2], *_intrinsics(info, "rectified")[:2]) <= 0:
        raise InputError("the camera info gives no focal length; the camera is not calibrated")
    return info


def decode_camera_info(message: Any) -> CameraInfo:
    """From a ROS 1 or ROS 2 message."""
    names = "width", "height", "distortion_model", "binning_x", "binning_y", *"kdrpKDRP"
    fields = {name: getattr(message, name) for name in names if hasattr(message, name)}
    sides = "x_offset", "y_offset", "width", "height"
    return _parse(fields | {"roi": {side: getattr(message.roi, side) for side in sides}})


def read_camera_info(path: Path) -> CameraInfo:
    """A CameraInfo as ROS 1 or ROS 2 prints it, or a calibration file of ROS or OpenCV."""
    fields = read_yaml(path, without=_OPENCV_DIALECT)
    try:
        return _parse(fields)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not camera info: it needs width, height and the matrix k"
        ) from error


def _intrinsics(info: CameraInfo, kind: ImageKind) -> tuple[float, float, float, float]:
    """fx, fy, cx and cy at full resolution. Either matrix stands in for a missing other."""
    if info.p and (kind == "rectified" or not info.k):
        return info.p[0], info.p[5], info.p[2], info.p[6]
    return (info.k[0], info.k[4], info.k[2], info.k[5]) if info.k else (0, 0, 0, 0)


def _lens(info: CameraInfo, size: tuple[int, int], kind: ImageKind) -> Lens:
    fx, fy, cx, cy = _intrinsics(info, kind)
    left, top, _, _ = info.roi
    across, down = info.binning
    pinhole = Camera(*size, fx / across, fy / down, (cx - left) / across, (cy - top) / down)
    rotation = np.reshape(info.r, (3, 3)) if info.r and kind == "raw" else np.eye(3)
    baseline = np.zeros(3)
    if info.p:
        baseline[:2] = -info.p[3] / info.p[0], -info.p[7] / info.p[5]
    displaced = baseline.any() or not np.allclose(rotation, np.eye(3))
    return Lens(
        pinhole,
        info.distortion if kind == "raw" else Distortion(),
        Transform(rotation, baseline) if displaced else None,
    )


def _kind_by_names(names: tuple[str, ...]) -> ImageKind:
    said = [kind for kind, word in _NAMES.items() if any(word.search(n.lower()) for n in names)]
    return said[0] if len(said) == 1 else "auto"


def _kind_by_matrices(info: CameraInfo) -> ImageKind:
    """A P of its own was computed for rectifying. Drivers of raw images copy K there."""
    same = np.allclose(_intrinsics(info, "raw"), _intrinsics(info, "rectified"), _SAME_MATRIX)
    return "raw" if same else "rectified"


def _largest_gap(info: CameraInfo, size: tuple[int, int]) -> float:
    """Metres between where the raw and the rectified lens put a pixel, at the usual range."""
    if info.distortion and not info.distortion.supported:
        return np.inf
    columns = _ACROSS_IMAGE * size[0]
    rows = _ACROSS_IMAGE[:, None] * size[1]
    placed = []
    for lens in _lens(info, size, "raw"), _lens(info, size, "rectified"):
        rays = lens.rays(columns, rows)
        points = _USUAL_RANGE * np.dstack([rays.real, rays.imag, np.ones(rays.shape)])
        placed.append(lens.pose(points) if lens.pose else points)
    return float(np.nanmax(np.linalg.norm(placed[0] - placed[1], axis=-1), initial=0))


@lru_cache(maxsize=4)
def lens_of(
    info: CameraInfo, size: tuple[int, int], kind: ImageKind, names: tuple[str, ...]
) -> tuple[Lens, str]:
    """The lens of images of this width and height, and a warning if their kind had to be guessed.

    Camera info describes both raw and rectified images, and does not say which it came with.
    Unless `kind` does, the images' topic or file `names` may.
    """
    if kind == "auto":
        kind = _kind_by_names(names)
    if kind != "auto":
        return _lens(info, size, kind), ""
    gap = _largest_gap(info, size)
    if gap < _HARMLESS:
        return _lens(info, size, "rectified"), ""
    kind = _kind_by_matrices(info)
    amount = f"up to {1000 * gap:.0f} mm" if gap < np.inf else "far"
    return _lens(info, size, kind), (
        f"the images are taken to be {kind}, as the camera info's P "
        f"{'adds nothing to' if kind == 'raw' else 'differs from'} its K; if they are not, fruit "
        f"at {_USUAL_RANGE:g} m is {amount} off. Set image_kind (--image-kind) to raw or rectified"
    )
