"""A pinhole camera, and depth images as clouds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud import Cloud


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels, for the optical frame: x right, y down, z forward."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def centred(cls, width: int, height: int, focal: float) -> Camera:
        return cls(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def unproject(self, depth: np.ndarray) -> np.ndarray:
        """(H, W) depth to (H, W, 3) points."""
        points = np.empty((*depth.shape, 3), np.float32)
        columns = np.arange(self.width, dtype=np.float32)
        rows = np.arange(self.height, dtype=np.float32)[:, None]
        points[..., 0] = depth * ((columns - self.cx) / self.fx)
        points[..., 1] = depth * ((rows - self.cy) / self.fy)
        points[..., 2] = depth
        return points

    def expect(self, image: np.ndarray | None, name: str) -> None:
        if image is not None and image.shape[:2] != (self.height, self.width):
            raise InputError(
                f"the {name} image is {image.shape[1]}x{image.shape[0]}, but the camera info says "
                f"{self.width}x{self.height}; the images must be aligned"
            )

    def cloud(
        self,
        depth: np.ndarray,
        colour: np.ndarray | None,
        mask: np.ndarray | None = None,
        rays: np.ndarray | None = None,
    ) -> Cloud:
        """The cloud of a depth image in metres, 0 where invalid, and its aligned colour.

        `rays`, (H, W, 3) at a depth of 1, replace the pinhole's for a lens that distorts.
        """
        for name, image in {"depth": depth, "colour": colour, "mask": mask}.items():
            self.expect(image, name)
        with np.errstate(invalid="ignore"):
            points = self.unproject(depth) if rays is None else rays * depth[..., None]
            return Cloud.from_arrays(points, colour, mask)
