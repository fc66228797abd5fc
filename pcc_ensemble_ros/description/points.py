"""What each completed point carries besides its place: its colour, and how far it strays."""

from __future__ import annotations

import numpy as np
from numba import njit

_GREY = 0.5  # of a shape of which nothing was observed


@njit(cache=True, nogil=True)
def off_skin(
    points: np.ndarray,
    parts: np.ndarray,
    centres: np.ndarray,
    radii: np.ndarray,
    unstretch: np.ndarray,
) -> np.ndarray:
    """(N,) how far each point lies from the skin of its fruit; 0 on any other part.

    The (K, 3, 3) matrices `unstretch` make each fruit a sphere.
    """
    distances = np.zeros(len(points), np.float32)
    for i, fruit in enumerate(parts):
        if not 0 <= fruit < len(radii):
            continue
        squared = 0.0
        for row in range(3):
            along = 0.0
            for axis in range(3):
                along += unstretch[fruit, row, axis] * (points[i, axis] - centres[fruit, axis])
            squared += along * along
        distances[i] = abs(np.sqrt(squared) - radii[fruit])
    return distances


@njit(cache=True, nogil=True)
def paint(colours: np.ndarray, observed: np.ndarray, parts: np.ndarray, fruits: int) -> np.ndarray:
    """(N, 3) uint8. Observed points keep their colour; the rest take the mean of their organ.

    Each of the first `fruits` parts is an organ, and all else is one more.
    """
    organs = np.where(parts < 0, fruits, np.minimum(parts, fruits))
    sums = np.zeros((fruits + 1, 3))
    counts = np.zeros(fruits + 1)
    for i in np.flatnonzero(observed):
        counts[organs[i]] += 1
        for channel in range(3):
            sums[organs[i], channel] += colours[i, channel]
    overall = sums.sum(0) / counts.sum() if counts.any() else np.full(3, _GREY)
    means = np.empty_like(sums)
    for organ, count in enumerate(counts):
        means[organ] = sums[organ] / count if count else overall

    painted = np.empty(colours.shape, np.uint8)
    for point in range(len(organs)):
        for channel in range(3):
            value = colours[point, channel] if observed[point] else means[organs[point], channel]
            painted[point, channel] = value * 255 + 0.5
    return painted
