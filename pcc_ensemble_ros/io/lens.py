"""Takes a real camera's pixels to points, and points to its pixels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.distortion import Distortion
from pcc_ensemble_ros.io.transform import Transform

UNSEEN = -1
_GRID = 8  # pixels between those whose rays are solved for; the others are interpolated


@dataclass(frozen=True, eq=False)
class Lens:
    pinhole: Camera
    distortion: Distortion = Distortion()
    pose: Transform | None = None  # to the frame that the images name, for one of a stereo pair

    def rays(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The rays of those pixels, each as x/z + iy/z."""
        camera = self.pinhole
        bent = (columns - camera.cx) / camera.fx + 1j * (rows - camera.cy) / camera.fy
        return self.distortion.undo(bent) if self.distortion else bent

    @cached_property
    def _grid_rays(self) -> np.ndarray:
        columns = np.arange(0, self.pinhole.width + _GRID, _GRID)
        rows = np.arange(0, self.pinhole.height + _GRID, _GRID)
        return self.rays(columns, rows[:, None])

    @cached_property
    def _pixel_rays(self) -> np.ndarray:
        """(H, W, 3) the point of each pixel at a depth of 1."""
        rays = _interpolated(self._grid_rays.astype(np.complex64).T, self.pinhole.width)
        rays = _interpolated(rays.T, self.pinhole.height)
        return np.dstack([rays.real, rays.imag, np.ones_like(rays.real)])

    def cloud(
        self, depth: np.ndarray, colour: np.ndarray | None = None, mask: np.ndarray | None = None
    ) -> Cloud:
        """The cloud of an (H, W) depth image in metres, and of images aligned to it."""
        rays = self._pixel_rays if self.distortion else None
        cloud = self.pinhole.cloud(depth, colour, mask, rays)
        if self.pose is None:
            return replace(cloud, camera=Transform.identity())
        return replace(cloud, points=self.pose(cloud.points), camera=self.pose)

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """(N,) flat pixel indices, or `UNSEEN`, of (N, 3) points in the lens's own frame."""
        camera = self.pinhole
        x, y, z = points.T
        with np.errstate(all="ignore"):
            across = x / z
            down = y / z
            seen = z > 0
            if self.distortion:
                rays = across + 1j * down
                # The polynomial would fold points from outside the view back into it.
                seen &= np.abs(rays) <= np.nanmax(np.abs(self._grid_rays), initial=0)
                bent = self.distortion.apply(rays)
                across = bent.real
                down = bent.imag
            columns = np.rint(across * camera.fx + camera.cx)
            rows = np.rint(down * camera.fy + camera.cy)
            seen &= (columns >= 0) & (columns < camera.width) & (rows >= 0) & (rows < camera.height)
            return np.where(seen, rows.astype(int) * camera.width + columns.astype(int), UNSEEN)


def _interpolated(grid: np.ndarray, count: int) -> np.ndarray:
    """`count` rows, from every `_GRID`th of them."""
    before, past = np.divmod(np.arange(count), _GRID)
    share = (past[:, None] / _GRID).astype(np.float32)
    return grid[before] * (1 - share) + grid[before + 1] * share
