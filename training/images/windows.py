"""Mirrored windows of scene records, as the segmenter's samples."""

from __future__ import annotations

import numpy as np

from .scenes import DEEPEST, HEIGHT, WIDTH

FARTHEST = 1.5  # metres; a truss beyond it is a few pixels, and counts neither way
_WINDOW = np.array([128, 160])
_PAIRED_PIXELS = 96
_ON_TRUSS = 0.7  # share of the windows that are aimed at one
_UPSIDE_DOWN = 0.15  # few, as trusses hang down and most cameras stand upright
_IMAGES = "colour", "coverage", "depth", "parts"
_GRIDS = "targets", "shares", "stalk_kinds", "ripeness"
_UNCHANGED = "trusses", "is_fruit", "fruit_only", "has_organs"


def _near_truss(parts: np.ndarray, stored_depth: np.ndarray) -> np.ndarray:
    return (parts > 0) & (stored_depth < FARTHEST / DEEPEST * np.iinfo(stored_depth.dtype).max)


def _corner(rng: np.random.Generator, record: np.void, stride: int) -> np.ndarray:
    """The window's first row and column, in cells."""
    room = (np.array([HEIGHT, WIDTH]) - _WINDOW) // stride
    sparse = np.s_[::stride, ::stride]
    truss_cells = np.argwhere(_near_truss(record["parts"][sparse], record["depth"][sparse]))
    if not len(truss_cells) or rng.random() > _ON_TRUSS:
        return rng.integers(room + 1)
    aside = (rng.integers(-40, 40, 2) - _WINDOW // 2) // stride
    return (rng.choice(truss_cells) + aside).clip(0, room)


def training_window(
    rng: np.random.Generator, record: np.void, stride: int
) -> dict[str, np.ndarray]:
    """Its images and targets, and some of its truss pixels."""
    first_cell = _corner(rng, record, stride)
    corner = first_cell * stride
    window = tuple(map(slice, corner, corner + _WINDOW))
    cells = tuple(map(slice, first_cell, first_cell + _WINDOW // stride))
    down = -1 if rng.random() < _UPSIDE_DOWN else 1
    across = rng.choice([-1, 1])
    sample = {name: record[name][window][::down, ::across] for name in _IMAGES}
    sample |= {name: record[name][cells][::down, ::across] for name in _GRIDS}
    sample |= {name: record[name] for name in _UNCHANGED}

    centre = record["principal_point"] - corner[::-1]
    mirrored = np.where([across < 0, down < 0], _WINDOW[::-1] - 1 - centre, centre)
    vector = np.array([across, down, 1], np.float32)
    candidates = np.flatnonzero(_near_truss(sample["parts"], sample["depth"]))
    return sample | {
        "principal_point": mirrored.astype(np.float32),
        "anchors": record["anchors"] * vector,
        "targets": sample["targets"] * np.array([*vector, 1, *vector], np.float32),
        "pixels": rng.choice(candidates if len(candidates) else np.zeros(1, int), _PAIRED_PIXELS),
    }
