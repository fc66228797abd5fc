"""One fruit's estimates from different directions, and their fusion."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from pcc_ensemble_ros.results import Fruit

_SAME_VIEW = np.cos(np.radians(6))
_MOST_VIEWS = 24
_REPEAT_SHARE = 0.4  # of a repeated view's estimate; the rest is what that view said before
_DEPTH_WEIGHT = 0.4  # information along the ray, against that across it
_SHARED_VARIANCE = 0.45  # the part of the best view's error that other views repeat
_LEAST_BOUND = 1e-5  # metres
_STAND_IN_BOUND = 0.1  # diameters


def bound_of(fruit: Fruit) -> float:
    """What to weigh an estimate by, even if its ensemble states no uncertainty."""
    if math.isnan(fruit.uncertainty):
        return _STAND_IN_BOUND * fruit.diameter
    return max(fruit.uncertainty, _LEAST_BOUND)


class View(NamedTuple):
    """The estimate from one direction."""

    ray: np.ndarray
    center: np.ndarray
    diameter: float
    bound: float

    def repeated(self, again: View) -> View:
        """Moved towards another estimate from the same direction, the more so if that is surer."""
        weight = _REPEAT_SHARE * self.bound**2
        share = weight / (weight + (1 - _REPEAT_SHARE) * again.bound**2)
        return self._replace(
            center=self.center + share * (again.center - self.center),
            diameter=self.diameter + share * (again.diameter - self.diameter),
            bound=self.bound + share * (again.bound - self.bound),
        )


@dataclass
class FruitTrack:
    """A camera that stands still repeats its errors, so only new directions add certainty."""

    id: int
    truss: int
    last_seen: float
    views: list[View] = field(default_factory=list)
    center: np.ndarray = field(default_factory=lambda: np.zeros(3))
    diameter: float = 0.0
    bound: float = 0.0

    def shift(self, offset: np.ndarray) -> None:
        self.views = [view._replace(center=view.center + offset) for view in self.views]
        self.center = self.center + offset

    def see(self, fruit: Fruit, camera: np.ndarray) -> Fruit:
        """Take in an estimate, and return it sharpened."""
        ray = (fruit.center - camera) / np.linalg.norm(fruit.center - camera)
        view = View(ray, fruit.center, fruit.diameter, bound_of(fruit))
        if np.linalg.norm(view.center - self.center) > view.bound + self.bound:
            self.views = []  # it has moved, or was wrong before
        likeness = [known.ray @ ray for known in self.views]
        if likeness and max(likeness) > _SAME_VIEW:
            same = likeness.index(max(likeness))
            self.views[same] = self.views[same].repeated(view)
        else:
            self.views = [*self.views, view][-_MOST_VIEWS:]
        self._fuse()
        return replace(
            fruit,
            id=self.id,
            center=self.center,
            diameter=self.diameter,
            uncertainty=math.nan if math.isnan(fruit.uncertainty) else self.bound,
        )

    def _fuse(self) -> None:
        rays, centres, diameters, bounds = map(np.array, zip(*self.views, strict=True))
        weights = bounds**-2
        along_ray = rays[:, :, None] * rays[:, None]
        information = (np.eye(3) - (1 - _DEPTH_WEIGHT) * along_ray) * weights[:, None, None]
        weighted_centres = np.einsum("nij,nj->i", information, centres)
        self.center = np.linalg.solve(information.sum(0), weighted_centres)
        self.diameter = float(weights @ diameters / weights.sum())
        variance = _SHARED_VARIANCE / weights.max() + (1 - _SHARED_VARIANCE) / weights.sum()
        self.bound = float(variance**0.5)
