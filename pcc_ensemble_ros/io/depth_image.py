"""A depth image, its aligned colour image and their camera info, as a cloud."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.cloud import Cloud, check_count
from pcc_ensemble_ros.io.images import depth_in_metres
from pcc_ensemble_ros.schema import read_yaml


def read_camera_info(path: Path) -> Camera:
    """A CameraInfo as ROS 1 or ROS 2 prints it, or a calibration file. Distortion is ignored."""
    info = read_yaml(path)
    try:
        matrix = info.get("k") or info.get("K") or info["camera_matrix"]["data"]
        fx, _, cx, _, fy, cy = map(float, matrix[:6])
        width, height = (
            int(info.get(side) or info[f"image_{side}"]) for side in ("width", "height")
        )
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not camera info: it needs width, height and the matrix k"
        ) from error
    if not (fx > 0 and fy > 0):
        raise InputError(f"{path} gives no focal length; the camera is not calibrated")
    return Camera(width, height, fx, fy, cx, cy)


def _read_image(path: Path, camera: Camera, mode: str | None = None) -> np.ndarray:
    try:
        with Image.open(path) as image:
            if image.size != (camera.width, camera.height):
                raise InputError(
                    f"{path} is {image.width}x{image.height}, but the camera info says "
                    f"{camera.width}x{camera.height}; depth and colour must be aligned"
                )
            return np.asarray(image.convert(mode) if mode else image)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the image {path}: {error}") from error


def read_depth_image(depth: Path, colour: Path | None, camera_info: Path) -> Cloud:
    """Depth is 16-bit millimetres or float metres, 0 where invalid."""
    camera = read_camera_info(camera_info)
    try:
        check_count(camera.width * camera.height)
    except InputError as error:
        raise InputError(f"cannot read {depth}: {error}") from error
    values = _read_image(depth, camera)
    if values.ndim != 2 or values.dtype.itemsize < 2:
        raise InputError(f"{depth} is not a depth image of 16-bit millimetres or float metres")
    metres = depth_in_metres(values)
    return camera.cloud(metres, _read_image(colour, camera, "RGB") if colour else None)
