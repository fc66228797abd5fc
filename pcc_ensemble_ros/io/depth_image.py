"""Files of a depth image, its aligned colour image and their camera info, as a cloud."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.camera_info import CameraInfo, lens_of, read_camera_info
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.images import UNREADABLE, depth_in_metres, size_of
from pcc_ensemble_ros.settings import Settings


def _read_image(path: Path, info: CameraInfo, mode: str | None = None) -> np.ndarray:
    try:
        with Image.open(path) as image:
            info.expect(image.size, str(path))
            return np.asarray(image.convert(mode) if mode else image)
    except UNREADABLE as error:
        raise InputError(f"cannot read the image {path}: {error}") from error


def read_depth_image(
    depth: Path, colour: Path | None, camera_info: Path, settings: Settings | None = None
) -> Cloud:
    """Depth is 16-bit steps of `depth_scale` or float metres, 0 where invalid."""
    settings = settings or Settings()
    try:
        info = read_camera_info(camera_info)
    except InputError as error:
        raise InputError(f"cannot read {depth}: {error}") from error
    values = _read_image(depth, info)
    if values.ndim != 2 or values.dtype.itemsize < 2:
        raise InputError(f"{depth} is not a depth image of 16-bit steps or float metres")
    names = tuple(f"{path.parent.name}/{path.name}" for path in (depth, colour) if path)
    lens, warning = lens_of(info, size_of(values), settings.image_kind, names)
    metres = depth_in_metres(values, settings.depth_scale)
    cloud = lens.cloud(metres, _read_image(colour, info, "RGB") if colour else None)
    return replace(cloud, warning=warning)
