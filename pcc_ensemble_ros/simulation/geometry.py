"""Small vector helpers for building scenes."""

from __future__ import annotations

import numpy as np

_NEXT = np.array([1, 2, 0])
_LAST = np.array([2, 0, 1])


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.sqrt((vectors * vectors).sum(-1, keepdims=True)), 1e-12)


def cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """As `np.cross`, whose overhead is several times the work on a truss's small arrays."""
    return a[..., _NEXT] * b[..., _LAST] - a[..., _LAST] * b[..., _NEXT]


def random_directions(rng: np.random.Generator, count: int) -> np.ndarray:
    return unit(rng.normal(size=(count, 3)))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def frames_along(axes: np.ndarray, hints: np.ndarray | None = None) -> np.ndarray:
    """(..., 3, 3) rotations whose z column is `axes` and whose x column leans towards `hints`."""
    z = unit(axes)
    hints = np.array([0.6123, 0.5271, 0.5893]) if hints is None else hints
    x = unit(hints - z * (hints * z).sum(-1, keepdims=True))
    return np.stack([x, cross(z, x), z], axis=-1)


def headings(azimuths: np.ndarray | float, elevations: np.ndarray | float) -> np.ndarray:
    """(..., 3) unit vectors in a world whose z is up."""
    level = np.cos(elevations)
    x = level * np.cos(azimuths)
    vectors = np.empty((*np.shape(x), 3))
    vectors[..., 0] = x
    vectors[..., 1] = level * np.sin(azimuths)
    vectors[..., 2] = np.sin(elevations)
    return vectors


def ease(shares: np.ndarray) -> np.ndarray:
    """Rises smoothly from 0 at 0 to 1 at 1, and is level outside."""
    shares = shares.clip(0, 1)
    return shares * shares * (3 - 2 * shares)


def walk(starts: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The (..., K + 1, 3) joints of paths that take (..., K, 3) `steps` from (..., 3) `starts`."""
    return np.cumsum(np.concatenate([starts[..., None, :], steps], axis=-2), axis=-2)
