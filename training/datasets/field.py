"""Simulates pairs of the field preset: a crop as the cropper makes it, and its whole truss."""

from __future__ import annotations

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from pcc_ensemble_ros.ops.farthest import spread
from pcc_ensemble_ros.schema import setting

from ..images.cropper_masks import CropperMasks
from ..images.shards import training_frame
from ..images.views import owners_of
from .arrays import write_arrays
from .pairs import POINTS

_SHARD_FRAMES = 500
_LEAST_PIXELS = 100
_LEAST_VISIBLE = 0.3  # the mean over a truss's fruits; below it the target is mostly guesswork
_VALIDATION_STREAM = 1000


@dataclass(frozen=True)
class FieldPlan:
    frames: int = setting(16000, "Frames for training; each gives about two pairs.", low=10)
    validation_frames: int = setting(300, "Frames for validation.", low=10)
    seed: int = setting(3, "Data sets with different seeds share no scene.", 0, 999)
    workers: int = setting(2, "Processes that simulate.", low=1)


def _pairs(cropper: CropperMasks, seed: int, index: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    rng, frame = training_frame(seed, index)
    if not frame.scene.trusses or (frame.depth > 0).mean() < 0.02:
        return
    points = frame.camera.unproject(frame.depth)
    for mask in cropper.usual(frame):
        owners = np.flatnonzero(owners_of(frame, mask))
        if mask.sum() < _LEAST_PIXELS or len(owners) != 1:
            continue
        if frame.visible[owners[0]].mean() >= _LEAST_VISIBLE:
            surface = torch.from_numpy(frame.scene.trusses[owners[0]].surface(rng, 3 * POINTS))
            seen = np.resize(rng.permutation(points[mask]), (POINTS, 3))
            yield seen, spread(surface[None], POINTS)[0].numpy()


def _make_shard(job: tuple[Path, int, range]) -> None:
    torch.set_num_threads(1)
    path, seed, indices = job
    cropper = CropperMasks("segmenter")
    if pairs := [pair for index in indices for pair in _pairs(cropper, seed, index)]:
        write_arrays(path, pairs)


def write_field_pairs(plan: FieldPlan, folder: Path) -> None:
    """A second run makes only the shards that are missing."""
    jobs = [
        (folder / f"{split}_{plan.seed}_{first}-{last}.npz", seed, range(first, last))
        for split, seed, frames in (
            ("validation", _VALIDATION_STREAM + plan.seed, plan.validation_frames),
            ("train", plan.seed, plan.frames),
        )
        for first in range(0, frames, _SHARD_FRAMES)
        for last in [min(first + _SHARD_FRAMES, frames)]
    ]
    missing = [job for job in jobs if not job[0].exists()]
    with ProcessPoolExecutor(plan.workers, multiprocessing.get_context("spawn")) as pool:
        list(tqdm(pool.map(_make_shard, missing), "shards", len(missing)))
