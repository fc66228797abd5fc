"""Simulates training data in shards. A second run makes only the shards that are missing."""

from __future__ import annotations

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.schema import setting
from pcc_ensemble_ros.simulation.frames import Frame, field_frame
from pcc_ensemble_ros.simulation.scenes import Layout

from .cropper_masks import CropperMasks
from .imperfect_crops import imperfect_masks
from .records import claim_folder
from .scenes import random_window, scene_record
from .views import view_record

_SHARD_FRAMES = 250


@dataclass(frozen=True)
class DataPlan:
    frames: int = setting(22000, "Frames to simulate; each gives about two crops.", low=1)
    seed: int = setting(1, "Data sets with different seeds share no scene.", 0, 999)
    cropper: str = setting("", "Crop with this segmenter, instead of spoiling the true masks.")
    hard: float = setting(0.0, "Share of scenes with much hidden fruit, or only packaging.", 0, 1)
    workers: int = setting(2, "Processes that simulate.", low=1)
    profile: Profile = field(default_factory=Profile)


def training_frame(
    seed: int, index: int, hard: float = 0.0, focal: float = Profile.focal
) -> tuple[np.random.Generator, Frame]:
    rng = np.random.default_rng([seed, index])
    layout = Layout.hard(rng) if index % 50 < 50 * hard else None
    return rng, field_frame(rng, random_window(rng, focal), layout)


def _make_shard(plan: DataPlan, folder: Path, shard: int) -> None:
    torch.set_num_threads(1)
    cropper = CropperMasks(plan.cropper) if plan.cropper else None
    scenes, views = [], []
    for index in range(shard * _SHARD_FRAMES, min((shard + 1) * _SHARD_FRAMES, plan.frames)):
        rng, frame = training_frame(plan.seed, index, plan.hard, plan.profile.focal)
        if (frame.depth > 0).mean() < 0.02:
            continue
        if not cropper:  # a data set of the cropper's own crops serves trussnet only
            scenes.append(scene_record(rng, frame, plan.profile.focal))
        if cropper and rng.random() < 0.8:
            masks = cropper(rng, frame)
        else:
            masks = list(imperfect_masks(rng, frame))
        views += [view_record(rng, frame, mask, plan.profile) for mask in masks]
    for kind, records in ("scenes", scenes), ("views", views):
        if records:
            with replacing(_shard_path(plan, folder, kind, shard)) as scratch:
                np.save(scratch, np.stack(records))


def _shard_path(plan: DataPlan, folder: Path, kind: str, shard: int) -> Path:
    return folder / f"{kind}_{plan.seed}_{shard:04}.npy"


def make_data(plan: DataPlan, folder: Path) -> None:
    claim_folder(folder, plan.profile)
    shards = range(-(-plan.frames // _SHARD_FRAMES))
    missing = [s for s in shards if not _shard_path(plan, folder, "views", s).exists()]
    with ProcessPoolExecutor(plan.workers, multiprocessing.get_context("spawn")) as pool:
        list(tqdm(pool.map(partial(_make_shard, plan, folder), missing), "shards", len(missing)))
