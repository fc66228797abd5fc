"""The centre lines of a scene's stalks, as close samples."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pcc_ensemble_ros.simulation.frames import Frame
from pcc_ensemble_ros.simulation.geometry import unit
from pcc_ensemble_ros.simulation.truss import Organ, Truss

STEP = 0.0015  # metres between samples, unless another is asked for


class Line(NamedTuple):
    """(N, ...) in the optical frame."""

    points: np.ndarray
    radii: np.ndarray
    directions: np.ndarray  # towards the root


def _sampled(starts: np.ndarray, ends: np.ndarray, radii: np.ndarray, step: float) -> Line:
    counts = (np.linalg.norm(ends - starts, axis=1) / step).astype(int) + 1
    link = np.repeat(np.arange(len(counts)), counts)
    along = (np.arange(len(link)) - (counts.cumsum() - counts)[link] + 0.5) / counts[link]
    points = starts[link] + (ends - starts)[link] * along[:, None]
    return Line(points, radii[link], unit(starts - ends)[link])


def organ_line(truss: Truss, organ: Organ, step: float = STEP) -> Line:
    chosen = truss.organs[1:] == organ
    starts, ends, radii = (column[chosen] for column in truss.stem_links())
    return _sampled(starts, ends, radii, step)


def main_stem_line(frame: Frame, place: np.ndarray, reach: float, step: float = STEP) -> Line:
    """Of the main stems and side shoots within `reach` of the place."""
    stems = frame.scene.stems
    starts = np.concatenate([np.zeros((0, 3)), *(stem.joints[:-1] for stem in stems)])
    ends = np.concatenate([np.zeros((0, 3)), *(stem.joints[1:] for stem in stems)])
    radii = np.concatenate([np.zeros(0), *(stem.radii[1:] for stem in stems)])
    lengths = np.linalg.norm(ends - starts, axis=1)
    near = np.linalg.norm(starts - place, axis=1) < reach + lengths
    return _sampled(starts[near], ends[near], radii[near], step)
