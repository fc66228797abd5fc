"""Small vector helpers for building scenes."""

from __future__ import annotations

import numpy as np


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.sqrt((vectors * vectors).sum(-1, keepdims=True)), 1e-12)


def random_directions(rng: np.random.Generator, count: int) -> np.ndarray:
    return unit(rng.normal(size=(count, 3)))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def frames_along(axes: np.ndarray, hints: np.ndarray | None = None) -> np.ndarray:
    """(..., 3, 3) rotations whose z column is `axes` and whose x column leans towards `hints`."""
    z = unit(axes)
    hints = np.array([0.6123, 0.5271, 0.5893]) if hints is None else hints
    x = unit(hints - z * (hints * z).sum(-1, keepdims=True))
    return np.stack([x, np.cross(z, x), z], axis=-1)
