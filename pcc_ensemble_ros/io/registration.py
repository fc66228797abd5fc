"""Finds each point of a cloud in the image of a camera that may stand somewhere else."""

from __future__ import annotations

import math

import numpy as np

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.lens import UNSEEN, Lens
from pcc_ensemble_ros.io.transform import Transform

SAME_PLACE = 0.002  # metres
_HIDING_DEPTH = 0.02  # metres; a point this far behind a nearer one is on another surface
_CELL_SPACINGS = 1.4  # a cell of this many point spacings holds a point of every surface in it
_LARGEST_CELL = 8  # pixels


def find_pixels(cloud: Cloud, lens: Lens, to_image: Transform | None, metres: float) -> np.ndarray:
    """(N,) the flat index of the pixel that shows each point, or `UNSEEN`.

    `to_image` leads from the cloud's frame to the image's, and `metres` is the cloud's unit.
    """
    to_lens = to_image or Transform.identity()
    if lens.pose:
        to_lens = lens.pose.inverse().after(to_lens)
    points = cloud.points if metres == 1 else cloud.points * np.float32(metres)
    if to_image or lens.pose:
        points = to_lens(points)
    pixels = lens.pixels(points)
    seen = pixels != UNSEEN
    if not seen.any():
        if len(cloud):
            raise InputError(
                "no point lies in the view of the camera that the camera info describes; its "
                "frame must be an optical one, with z forward"
            )
        return pixels
    seen_from = to_lens(cloud.camera.translation * metres if cloud.camera else np.zeros(3))
    if np.linalg.norm(seen_from) > SAME_PLACE:
        in_view = np.flatnonzero(seen)
        pixels[in_view[_hidden(pixels[in_view], points[in_view, 2], lens)]] = UNSEEN
    return pixels


def _hidden(pixels: np.ndarray, depths: np.ndarray, lens: Lens) -> np.ndarray:
    """Which points lie behind others. Their pixels show those others."""
    width = lens.pinhole.width
    area = width * lens.pinhole.height
    cell = min(math.ceil(_CELL_SPACINGS * math.sqrt(area / len(pixels))), _LARGEST_CELL)
    rows, columns = np.divmod(pixels, width)
    cells = rows // cell * width + columns // cell
    nearest = np.full(area, np.inf, depths.dtype)
    np.minimum.at(nearest, cells, depths)
    return depths > nearest[cells] + _HIDING_DEPTH
