"""Brings a cloud to metres and sRGB, and says what is odd about one that shows nothing."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pcc_ensemble_ros.io.cloud import Cloud, check_count
from pcc_ensemble_ros.settings import METRES, Settings

_LINEAR = np.arange(256) / 255
_TO_SRGB = np.rint(
    255 * np.where(_LINEAR < 0.0031308, 12.92 * _LINEAR, 1.055 * _LINEAR ** (1 / 2.4) - 0.055)
).astype(np.uint8)
_SAMPLES = 2000


def standardised(cloud: Cloud, settings: Settings) -> Cloud:
    check_count(len(cloud))
    if settings.units != "m":
        scale = METRES[settings.units]
        camera = cloud.camera  # its place is in the units of the points
        if camera is not None:
            camera = replace(camera, translation=camera.translation * scale)
        cloud = replace(cloud, points=cloud.points * np.float32(scale), camera=camera)
    if settings.linear_colour and cloud.colours is not None:
        cloud = replace(cloud, colours=_TO_SRGB[cloud.colours])
    return cloud


def why_empty(cloud: Cloud, settings: Settings) -> str:
    """A likely cause, or nothing if the scene may simply hold no truss."""
    if settings.crop.method != "learned":
        return ""
    sample = cloud.take(np.arange(0, len(cloud), max(len(cloud) // _SAMPLES, 1)))
    if (nearest := np.linalg.norm(sample.points, axis=1).min()) > 2 * settings.crop.max_range:
        return (
            f"nothing is nearer than {nearest:.3g} m, and crop.max_range is "
            f"{settings.crop.max_range:g} m; if the cloud is not in metres, set units (--units)"
        )
    if len(sample) > 1 and not np.ptp(sample.painted(), axis=0).any():
        return "the cloud has no colour, as every point's is the same; check the camera's texture"
    return ""
