"""Position-based dynamics that let a soft stem sag under its fruit."""

from __future__ import annotations

import numpy as np
from numba import njit

_CLEARANCE = 1e-4


@njit(cache=True, nogil=True)
def _reach(
    positions: np.ndarray, parents: np.ndarray, radii: np.ndarray, index: int, along: np.ndarray
) -> float:
    """How far a spheroid, whose pole points at its parent, extends along a unit vector."""
    equator, pole = radii[index]
    if equator == pole:
        return equator
    dot, length = 0.0, 1e-18
    for axis in range(3):
        step = positions[parents[index], axis] - positions[index, axis]
        dot += step * along[axis]
        length += step * step
    return np.sqrt(equator**2 + (pole**2 - equator**2) * dot * dot / length)


@njit(cache=True, nogil=True)
def _direction(positions: np.ndarray, start: int, end: int, out: np.ndarray) -> float:
    for axis in range(3):
        out[axis] = positions[end, axis] - positions[start, axis]
    distance = np.sqrt(out[0] ** 2 + out[1] ** 2 + out[2] ** 2) + 1e-12
    for axis in range(3):
        out[axis] /= distance
    return distance


@njit(cache=True, nogil=True)
def _push_apart(
    positions: np.ndarray, mobility: np.ndarray, a: int, b: int, along: np.ndarray, by: float
) -> None:
    share = by / max(mobility[a] + mobility[b], 1e-12)
    for axis in range(3):
        positions[a, axis] -= along[axis] * share * mobility[a]
        positions[b, axis] += along[axis] * share * mobility[b]


@njit(cache=True, nogil=True)
def settle(
    rest: np.ndarray,
    parents: np.ndarray,
    radii: np.ndarray,
    is_fruit: np.ndarray,
    mobility: np.ndarray,
    stiffness: float,
    fall: np.ndarray,
    floor: float,
    steps: int,
    separation_steps: int,
) -> np.ndarray:
    """The (N, 3) positions at which a tree of particles comes to rest.

    `radii` is (N, 2), equator and pole. Links keep their length and resist bending by
    `stiffness`. Fruit moves by `fall` in each of `steps`, and nothing passes below z = `floor`.
    Then up to `separation_steps` only push fruit out of what it overlaps.
    """
    positions = rest.copy()
    along = np.empty(3)
    up = np.array([0.0, 0.0, 1.0])
    for step in range(steps + separation_steps):
        if step < steps:
            for i in range(len(rest)):
                load = (1.0 if is_fruit[i] else 0.1) if mobility[i] > 0 else 0.0
                for axis in range(3):
                    positions[i, axis] += fall[axis] * load
            for _ in range(3):
                for i in range(1, len(rest)):
                    other = i
                    for generation in range(3):
                        if other == 0:
                            break
                        other = parents[other]
                        length = _direction(rest, i, other, along)
                        slack = length - _direction(positions, i, other, along)
                        rigid = generation == 0
                        by = slack if rigid else slack * stiffness
                        _push_apart(positions, mobility, i, other, along, by)
        deepest = 0.0
        for i in range(len(rest)):
            lowest = floor + _reach(positions, parents, radii, i, up)
            positions[i, 2] = max(positions[i, 2], lowest)
        for i in range(len(rest)):
            if not is_fruit[i]:
                continue
            for j in range(len(rest)):
                if j == parents[i] or (is_fruit[j] and j <= i):
                    continue
                distance = _direction(positions, i, j, along)
                overlap = (
                    _reach(positions, parents, radii, i, along)
                    + _reach(positions, parents, radii, j, along)
                    - distance
                )
                if overlap > 0:
                    deepest = max(deepest, overlap)
                    _push_apart(positions, mobility, i, j, along, overlap + _CLEARANCE)
        if step >= steps and deepest == 0.0:
            break
    return positions
