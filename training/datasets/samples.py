"""Reads a split that has a file for each cloud, and names the files that cannot be used."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from pcc_ensemble_ros.errors import InputError, needed
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.cloud_files import read_cloud

from .pairs import POINTS, Pairs, resized

_MOST_TRUE_POINTS = 16384
_MOST_NAMED = 5


class Sample(NamedTuple):
    category: str
    complete: Path
    partials: Sequence[Path] = ()


def read_points(path: Path) -> np.ndarray:
    if path.suffix.lower() == ".h5":
        try:
            with needed("h5py").File(path) as file:
                points = Cloud.from_arrays(file["data"][:]).points
        except (OSError, KeyError) as error:
            raise InputError(f"cannot read {path}: it is missing or damaged") from error
    else:
        points = read_cloud(path).points
    if not len(points) or not np.ptp(points, axis=0).any():
        raise InputError(f"{path} holds fewer than two different points")
    return points


def read_samples(samples: Sequence[Sample], name: str, true_points: int | None = None) -> Pairs:
    """Whole clouds take the size of the first, within limits, unless `true_points` is given."""
    faults: list[str] = []

    def read(path: Path) -> np.ndarray:
        try:
            return read_points(path)
        except InputError as error:
            faults.append(str(error))
            return np.zeros((1, 3))

    views = max(len(sample.partials) for sample in samples)
    partial, complete = np.empty((len(samples), views, POINTS, 3), np.float32), []
    for index, sample in enumerate(tqdm(samples, name, delay=2)):
        points = read(sample.complete)
        true_points = true_points or min(max(len(points), POINTS), _MOST_TRUE_POINTS)
        complete.append(resized(points, true_points))
        if views:
            clouds = [resized(read(path), POINTS) for path in sample.partials]
            partial[index] = np.resize(clouds, partial.shape[1:])
    if faults:
        more = f"; and {len(faults) - _MOST_NAMED} more" if len(faults) > _MOST_NAMED else ""
        raise InputError("; ".join(faults[:_MOST_NAMED]) + more)
    categories = np.array([sample.category for sample in samples])
    return Pairs(categories, np.stack(complete), partial if views else None)
