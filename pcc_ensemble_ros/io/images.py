"""The bytes of a sensor_msgs/Image and a CameraInfo, read without importing ROS."""

from __future__ import annotations

from typing import Any

import numpy as np

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.cloud import check_count

_ENCODINGS = {
    "depth": {"16UC1": ("u2", 1), "mono16": ("u2", 1), "32FC1": ("f4", 1)},
    "colour": {"rgb8": ("u1", 3), "bgr8": ("u1", 3), "rgba8": ("u1", 4), "bgra8": ("u1", 4)},
    "mask": {
        "mono8": ("u1", 1),
        "8UC1": ("u1", 1),
        "mono16": ("u2", 1),
        "16UC1": ("u2", 1),
        "32SC1": ("i4", 1),
    },
}


def _pixels(message: Any, role: str) -> np.ndarray:
    known = _ENCODINGS[role]
    if message.encoding not in known:
        raise InputError(f"the {role} image is {message.encoding!r}, not one of {', '.join(known)}")
    check_count(message.width * message.height)
    code, channels = known[message.encoding]
    dtype = np.dtype((">" if message.is_bigendian else "<") + code)
    data, size = np.frombuffer(message.data, np.uint8), channels * dtype.itemsize
    if message.step < message.width * size or not 0 < message.height * message.step <= len(data):
        raise InputError(
            f"the {role} image has {len(data)} bytes in rows of {message.step}, which is not "
            f"{message.width}x{message.height} pixels"
        )
    shape = message.height, message.width, channels
    return np.ndarray(shape, dtype, data, 0, (message.step, size, dtype.itemsize))


def depth_in_metres(values: np.ndarray) -> np.ndarray:
    """Whole numbers are millimetres."""
    return values if values.dtype.kind == "f" else values.astype(np.float32) / 1000


def decode_depth(message: Any) -> np.ndarray:
    return depth_in_metres(_pixels(message, "depth")[..., 0])


def decode_colour(message: Any) -> np.ndarray:
    pixels = _pixels(message, "colour")
    return pixels[..., 2::-1] if message.encoding.startswith("bgr") else pixels[..., :3]


def decode_mask(message: Any) -> np.ndarray:
    return _pixels(message, "mask")[..., 0].astype(np.int32)


def decode_camera(message: Any) -> Camera:
    """Distortion is ignored."""
    fx, _, cx, _, fy, cy = map(float, (message.k if hasattr(message, "k") else message.K)[:6])
    if not (fx > 0 and fy > 0):
        raise InputError("the camera info gives no focal length; the camera is not calibrated")
    return Camera(message.width, message.height, fx, fy, cx, cy)
