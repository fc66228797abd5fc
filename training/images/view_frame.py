"""One view's normalised frame in numpy, for turning a scene's truth into targets."""

from __future__ import annotations

import numpy as np
import torch

from pcc_ensemble_ros.cropping.normalise import Normalisation
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.networks.trussnet import cell_centres
from pcc_ensemble_ros.simulation.frames import Frame

_AROUND = 1.4  # normalised units


class ViewFrame:
    def __init__(self, normalisation: Normalisation, profile: Profile) -> None:
        self.profile = profile
        self.centre, self.axes, self.scale = (value[0].double().numpy() for value in normalisation)
        self.distance = np.linalg.norm(self.centre) / self.scale
        self.projection = normalisation.projections(profile)[0].double().numpy()
        self.cells = cell_centres(profile, torch.device("cpu")).numpy()

    def apparent(self, points: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N, 3) u, v and z, and (N,) log radii, as a vote states them."""
        x, y, z = ((points - self.centre) @ self.axes.T / self.scale).T
        zoom = self.distance / np.maximum(self.distance + z, 0.1)
        return np.column_stack([x * zoom, y * zoom, z]), np.log(radii / self.scale * zoom)

    def holds(self, points: np.ndarray) -> np.ndarray:
        """(N,) which lie in or just around the view, and not far before or behind it."""
        return np.abs((points - self.centre) @ self.axes.T).max(1) < _AROUND * self.scale

    def look_up(self, frame: Frame, uv: np.ndarray) -> np.ndarray:
        """The part that the camera saw at each (..., 2) u and v, or -1."""
        middle = (np.array([self.profile.view_width, self.profile.view_height]) - 1) / 2
        homography = frame.camera.matrix @ np.linalg.inv(self.projection)
        source = (uv / self.profile.pixel + middle) @ homography[:, :2].T + homography[:, 2]
        columns, rows = np.rint(source[..., :2] / source[..., 2:]).astype(int).T
        height, width = frame.parts.shape
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        return np.where(inside, frame.parts[rows * inside, columns * inside], -1).T
