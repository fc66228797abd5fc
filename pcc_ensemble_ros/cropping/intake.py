"""Brings a cloud to metres and sRGB, and says what is odd about one that shows nothing."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pcc_ensemble_ros.cropping.sampling import sample_of
from pcc_ensemble_ros.cropping.viewpoint import find_viewpoint
from pcc_ensemble_ros.io.cloud import Cloud, check_count
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.settings import METRES, Settings

_LINEAR = np.arange(256) / 255
_TO_SRGB = np.rint(
    255 * np.where(_LINEAR < 0.0031308, 12.92 * _LINEAR, 1.055 * _LINEAR ** (1 / 2.4) - 0.055)
).astype(np.uint8)
_SAMPLES = 4000
_FEWEST_POINTS = 500
_TILES = 5  # along each side of the view
_LEAST_OF_TILE = 0.02
_NO_DEPTH = "check that the lens is clear and the scene within the camera's own range"
_WRONG_UNITS = "If that is untrue, the depth is not in metres: set units (--units) or depth_scale"


def standardised(cloud: Cloud, settings: Settings) -> Cloud:
    check_count(len(cloud))
    if settings.units != "m":
        scale = METRES[settings.units]
        camera = cloud.camera  # its place is in the units of the points
        if camera is not None:
            camera = replace(camera, translation=camera.translation * scale)
        cloud = replace(cloud, points=cloud.points * np.float32(scale), camera=camera)
    if settings.camera_at_origin and (cloud.camera is None or cloud.camera_guessed):
        cloud = replace(cloud, camera=Transform.identity(), camera_guessed=False)
    if settings.linear_colour and cloud.colours is not None:
        cloud = replace(cloud, colours=_TO_SRGB[cloud.colours])
    return cloud


def _share_of_view(optical: np.ndarray, chosen: np.ndarray) -> float:
    """The share of the view's tiles in which some of (N, 3) points are `chosen`.

    Bare stems have few points, but in most tiles. One near leaf or a floor is the other way round.
    """
    across, down = np.arctan2(optical[:, :2].T, optical[:, 2])
    counts, *borders = np.histogram2d(across, down, _TILES)
    chosen_counts = np.histogram2d(across[chosen], down[chosen], borders)[0]
    return float((chosen_counts > _LEAST_OF_TILE * counts).sum() / (counts > 0).sum())


def why_empty(cloud: Cloud, settings: Settings) -> str:
    """A likely cause of finding nothing in a `standardised` cloud, or nothing if the scene may
    simply hold no truss. For causes in its colour, see `colour_fault`.
    """
    if not len(cloud):
        return "the cloud has no measured points; " + _NO_DEPTH
    crop = settings.crop
    if crop.method != "learned":
        return ""
    if len(cloud) < _FEWEST_POINTS:
        return f"the cloud has too few measured points, {len(cloud)}; " + _NO_DEPTH

    viewpoint = find_viewpoint(cloud, camera_needed=False)
    optical = (sample_of(cloud, _SAMPLES).points - viewpoint.origin) @ viewpoint.axes.T
    depths = optical[:, 2]
    typical = np.median(depths)
    if typical < crop.min_range:
        return (
            f"the scene is too near: it is about {typical:.2g} m away, and crop.min_range is "
            f"{crop.min_range:g} m. " + _WRONG_UNITS
        )
    if typical > crop.max_range and _share_of_view(optical, depths < crop.max_range) < 0.5:
        return (
            f"the scene is too far: it is mostly about {typical:.2g} m away, and crop.max_range "
            f"is {crop.max_range:g} m. " + _WRONG_UNITS + "; for a cloud in another frame than "
            "its camera's, set camera_frame"
        )
    return ""
