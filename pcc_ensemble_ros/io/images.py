"""The bytes of a sensor_msgs/Image or CompressedImage, read without importing ROS."""

from __future__ import annotations

import io
import struct
from typing import Any

import numpy as np
from PIL import Image

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud import check_count

UNREADABLE = OSError, SyntaxError, Image.DecompressionBombError  # what Pillow raises
_DEPTH_HEADER = struct.Struct("<iff")  # compressedDepth's: a format, and A and B of A / (value - B)
_PNG_SIGNATURE = b"\x89PNG"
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


def _is_compressed(message: Any) -> bool:
    return hasattr(message, "format")


def _decompress(data: bytes, message: Any, role: str) -> Image.Image:
    """Depth and masks must be lossless, as JPEG would invent values at every edge."""
    formats = ("PNG", "TIFF", "JPEG") if role == "colour" else ("PNG", "TIFF")
    try:
        image = Image.open(io.BytesIO(data), formats=formats)
        check_count(image.width * image.height)
        image.load()
    except UNREADABLE as error:
        raise InputError(
            f"the {role} image, in the format {message.format!r}, is not a whole "
            f"{' or '.join(formats)}; set its transport's format to png, or use the plain topic"
        ) from error
    return image


def size_of(image: np.ndarray) -> tuple[int, int]:
    """Width and height."""
    return image.shape[1], image.shape[0]


def depth_in_metres(values: np.ndarray, depth_scale: float) -> np.ndarray:
    """Whole numbers are steps of `depth_scale`."""
    if values.dtype.kind == "f":
        return values
    return values.astype(np.float32) / np.float32(1 / depth_scale)


def decode_depth(message: Any, depth_scale: float) -> np.ndarray:
    """(H, W) metres."""
    if not _is_compressed(message):
        return depth_in_metres(_pixels(message, "depth")[..., 0], depth_scale)
    data = bytes(message.data)
    has_header = "compressedDepth" in message.format and not data.startswith(_PNG_SIGNATURE)
    values = np.asarray(_decompress(data[_DEPTH_HEADER.size * has_header :], message, "depth"))
    inverse = message.format.startswith("32FC1") and values.dtype.kind != "f"
    if values.ndim != 2 or values.dtype.itemsize < 2 or (inverse and not has_header):
        raise InputError(
            f"the depth image, in the format {message.format!r}, has lost its depths; use the "
            "compressedDepth topic"
        )
    if not inverse:
        return depth_in_metres(values, depth_scale)
    _, numerator, offset = _DEPTH_HEADER.unpack_from(data)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(values > 0, numerator / (values.astype(np.float32) - offset), np.float32(0))


def decode_colour(message: Any) -> np.ndarray:
    """(H, W, 3) RGB."""
    if not _is_compressed(message):
        pixels = _pixels(message, "colour")
        return pixels[..., 2::-1] if message.encoding.startswith("bgr") else pixels[..., :3]
    image = _decompress(bytes(message.data), message, "colour")
    if image.mode not in ("RGB", "RGBA"):
        raise InputError(f"the colour image, in the format {message.format!r}, has no colour")
    pixels = np.asarray(image)
    # The transport encodes with OpenCV, which takes BGR. Given RGB, it stored red as blue.
    return pixels[..., 2::-1] if "compressed rgb" in message.format else pixels[..., :3]


def decode_mask(message: Any) -> np.ndarray:
    """(H, W) labels."""
    if not _is_compressed(message):
        return _pixels(message, "mask")[..., 0].astype(np.int32)
    labels = np.asarray(_decompress(bytes(message.data), message, "mask"))
    if labels.ndim != 2:
        raise InputError(f"the mask, in the format {message.format!r}, must have one channel")
    return labels.astype(np.int32)
