"""One fruit's estimates from different directions, and their fusion."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from pcc_ensemble_ros.results import Fruit

_SAME_VIEW = np.cos(np.radians(6))
_MOST_VIEWS = 24
_REPEAT_SHARE = 0.4  # of a repeated view's estimate; the rest is what that view said before
_DEPTH_WEIGHT = 0.4  # information along the ray, against that across it
_SHARED_VARIANCE = 0.45  # the part of the best view's error that other views repeat


@dataclass
class FruitTrack:
    """A camera that stands still repeats its errors, so only new directions add certainty."""

    id: int
    truss: int
    last_seen: float
    # A row for each direction: ray (3), centre (3), diameter, uncertainty.
    views: np.ndarray = field(default_factory=lambda: np.zeros((0, 8)))
    center: np.ndarray = field(default_factory=lambda: np.zeros(3))
    diameter: float = 0.0
    uncertainty: float = 0.0

    def shift(self, offset: np.ndarray) -> None:
        self.views[:, 3:6] += offset
        self.center = self.center + offset

    def see(self, fruit: Fruit, camera: np.ndarray) -> Fruit:
        """Take in an estimate, and return it sharpened."""
        if np.linalg.norm(fruit.center - self.center) > fruit.uncertainty + self.uncertainty:
            self.views = self.views[:0]  # it has moved, or was wrong before
        ray = (fruit.center - camera) / np.linalg.norm(fruit.center - camera)
        view = np.array([*ray, *fruit.center, fruit.diameter, max(fruit.uncertainty, 1e-5)])
        alike = self.views[:, :3] @ ray
        if len(alike) and alike.max() > _SAME_VIEW:
            known = self.views[alike.argmax()]
            weight = _REPEAT_SHARE * known[7] ** 2
            known[3:] += (view - known)[3:] * weight / (weight + (1 - _REPEAT_SHARE) * view[7] ** 2)
        else:
            self.views = np.vstack([self.views[1 - _MOST_VIEWS :], view])
        self._fuse()
        return replace(
            fruit,
            id=self.id,
            center=self.center,
            diameter=self.diameter,
            uncertainty=self.uncertainty,
        )

    def _fuse(self) -> None:
        rays, centres, weights = self.views[:, :3], self.views[:, 3:6], self.views[:, 7] ** -2
        along = rays[:, :, None] * rays[:, None]
        information = (np.eye(3) - (1 - _DEPTH_WEIGHT) * along) * weights[:, None, None]
        self.center = np.linalg.solve(
            information.sum(0), np.einsum("nij,nj->i", information, centres)
        )
        self.diameter = float(weights @ self.views[:, 6] / weights.sum())
        variance = _SHARED_VARIANCE / weights.max() + (1 - _SHARED_VARIANCE) / weights.sum()
        self.uncertainty = float(variance**0.5)
