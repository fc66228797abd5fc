"""Completes KITTI's cars, which have boxes but no truth."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from pcc_ensemble_ros.cropping.normalise import Normalisation
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud_files import read_cloud

from .pairs import POINTS, resized


def box_frame(path: Path) -> Normalisation:
    """The pose of ShapeNet's cars: one unit long along x, with y up."""
    try:
        corners = np.loadtxt(path).reshape(8, 3)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} must hold a box's eight corners, one x y z a row") from error
    x, y = (corners[3] - corners[0])[:2]
    if not (length := np.hypot(x, y)) > 0:
        raise InputError(f"{path} holds a box of no length")
    axes = np.array([[x, y, 0], [0, 0, length], [-y, x, 0]]) / length
    values = (corners.min(0) + corners.max(0)) / 2, axes, length
    return Normalisation(*(torch.tensor(value, dtype=torch.float32)[None] for value in values))


def complete_cars(
    root: Path, complete: Callable[[Tensor], list[Tensor]], device: torch.device
) -> Iterator[tuple[str, Tensor, Tensor]]:
    """Each car's name, measured points and completed points, in the lidar's frame."""
    paths = sorted((root / "cars").glob("*.pcd"))
    if not paths:
        raise InputError(f"{root / 'cars'} holds no PCD files")
    cars = [
        (p.stem, read_cloud(p).points, box_frame(root / "bboxes" / f"{p.stem}.txt")) for p in paths
    ]
    for name, points, frame in cars:
        measured = torch.from_numpy(points)
        if not len(points):
            yield name, measured, measured
            continue
        partial = frame.from_metres(torch.from_numpy(resized(points, POINTS))[None])
        yield name, measured, frame.to_metres(complete(partial.to(device))[0].cpu()[None])[0]
