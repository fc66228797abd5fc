"""Locates the cameras of a cloud whose points are still in the order of their pixels.

Three pixels in a row have evenly spaced rays. So wherever their depths make a bump, from an edge
or from noise, the bump points along the ray, and the lines along all bumps meet in the camera.
That holds in any frame, and for a flat scene too.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

_TRIPLES = 1500
_LEAST_BUMP = 0.25  # of the distance between a triple's ends
# Metres between neighbours. A longer step may span a shadow, and point at the second lens.
_LONGEST_STEP = 0.015
_MISS = 0.01  # metres by which a line may miss its camera
_NEAREST = 0.1  # metres from a camera to what it sees
_MOST_LINES = 200
_FEWEST_LINES = 20
_LEAST_SHARE = 0.08  # of all lines, for one camera
_LEAST_FAN = np.radians(2)  # of a camera's lines about any plane; a flat wall's rows meet too
_GUESSES = 24


class Sighting(NamedTuple):
    place: np.ndarray  # (3,)
    share: float  # of the cloud's bumps that point at it


class _Lines(NamedTuple):
    points: np.ndarray  # (L, 3)
    directions: np.ndarray  # (L, 3) of unit length

    def take(self, which: np.ndarray) -> _Lines:
        return _Lines(self.points[which], self.directions[which])

    def pass_through(self, places: np.ndarray) -> np.ndarray:
        """(P, L) whether each line passes through each of (P, 3) places."""
        along = places @ self.directions.T - _dot(self.points, self.directions)
        squared = _dot(places, places)[:, None] - 2 * places @ self.points.T
        squared += _dot(self.points, self.points)
        return (squared - along**2 < _MISS**2) & (squared > _NEAREST**2)

    def meeting_places(self, groups: np.ndarray) -> np.ndarray:
        """(G, 3) the place nearest to all the lines in each row of (G, n) indices."""
        directions = self.directions[groups]
        across = np.eye(3) - directions[..., None] * directions[..., None, :]
        pull = (across @ self.points[groups][..., None]).sum(1)
        stiffness = across.sum(1) + 1e-9 * np.eye(3)  # parallel lines have no one such place
        return np.linalg.solve(stiffness, pull)[..., 0]

    def fan(self) -> float:
        """The lines' typical angle to the plane that fits their directions best."""
        scatter = self.directions.T @ self.directions / len(self.directions)
        return float(np.sqrt(abs(np.linalg.eigvalsh(scatter)[0])))


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", a, b)


def _bumps(points: np.ndarray, rng: np.random.Generator) -> _Lines:
    middles = 1 + rng.choice(len(points) - 2, min(_TRIPLES, len(points) - 2), replace=False)
    before, middle, after = (points.take(middles + i, axis=0).astype(float) for i in (-1, 0, 1))
    back = before - middle
    on = after - middle
    bumps = back + on
    squared = _dot(bumps, bumps)
    clear = squared > _LEAST_BUMP**2 * _dot(on - back, on - back)
    clear &= np.maximum(_dot(back, back), _dot(on, on)) < _LONGEST_STEP**2
    chosen = np.flatnonzero(clear)[:_MOST_LINES]
    return _Lines(middle[chosen], bumps[chosen] / np.sqrt(squared[chosen, None]))


def locate_cameras(points: np.ndarray, expected: np.ndarray) -> list[Sighting]:
    """The cameras that took (N, 3) points in metres, or none if the pixels' order is lost.

    The `expected` place is tried first, which is all that most clouds need.
    """
    if len(points) < 3:
        return []
    rng = np.random.default_rng(0)
    lines = _bumps(points, rng)
    total = len(lines.points)
    enough = max(_FEWEST_LINES, _LEAST_SHARE * total)
    cameras = []

    met = lines.pass_through(expected[None])[0]
    if met.sum() >= enough:
        cameras.append(Sighting(expected, met.sum() / total))
        lines = lines.take(~met)
    while len(lines.points) >= enough:
        guesses = lines.meeting_places(rng.integers(len(lines.points), size=(_GUESSES, 2)))
        support = lines.pass_through(guesses)
        met = support[support.sum(1).argmax()]
        if met.sum() < enough:
            break
        if lines.take(met).fan() > _LEAST_FAN:
            place = lines.meeting_places(np.flatnonzero(met)[None])[0]
            cameras.append(Sighting(place, met.sum() / total))
        lines = lines.take(~met)
    return cameras
