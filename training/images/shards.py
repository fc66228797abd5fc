"""Simulates training data in shards. A second run makes only the shards that are missing."""

from __future__ import annotations

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from pcc_ensemble_ros.allocator import keep_freed_memory
from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.schema import setting
from pcc_ensemble_ros.settings import CropSettings
from pcc_ensemble_ros.simulation.drawn_depth import photograph_frame
from pcc_ensemble_ros.simulation.frames import Frame, field_frame
from pcc_ensemble_ros.simulation.geometry import log_uniform
from pcc_ensemble_ros.simulation.lighting import LAMPS
from pcc_ensemble_ros.simulation.photographs import (
    Photograph,
    mosaic,
    read_photographs,
    without_fruit,
)
from pcc_ensemble_ros.simulation.rows import Conditions, Row, aisle_pose, build_row, photograph_row
from pcc_ensemble_ros.simulation.scenes import Layout
from pcc_ensemble_ros.simulation.solids import Kind

from .close_ups import close_up_record
from .cropper_masks import CropperMasks
from .imperfect_crops import imperfect_masks
from .records import claim_folder
from .scenes import random_window, scene_record
from .views import view_record

_SHARD_FRAMES = 250
_VIEWS_OF_A_ROW = 5
_PHOTOGRAPHS_SHARE = 0.1  # of the frames
_PICTURED_ROWS = 0.2  # share whose backdrop is a photograph's foliage
_MORE_BLUNDERS = 0.08  # share of the rows, beside the preset's own
_TRUSSES_A_FRAME = 4
_MORE_CLOSE_UPS = 2
_LEAST_PIXELS = 60
_LEAST_MEASURED = 0.02  # of a frame's pixels
_CROPPERS_SHARE = 0.35  # of the frames, where there is a cropper
_FARTHEST_CLOSE_UP = 0.9  # metres


@dataclass(frozen=True)
class DataPlan:
    frames: int = setting(22000, "Frames to simulate; each gives about two crops.", low=1)
    seed: int = setting(1, "Data sets with different seeds share no scene.", 0, 999)
    cropper: str = setting("", "Crop some frames with this segmenter; the rest spoil true masks.")
    rows: float = setting(0.65, "Share of frames that show whole plants in rows.", 0, 1)
    shoots: float = setting(0.0, "Share of those rows with many thin side shoots.", 0, 1)
    hard: float = setting(
        0.0, "Share of the others with much hidden fruit, or only packaging.", 0, 1
    )
    balls: float = setting(0.0, "Share of those others with stemless balls.", 0, 1)
    photographs: str = setting("", "A folder that `outline` made, to learn real looks from.")
    close_ups_only: bool = setting(False, "Make only what stalknet learns from, and more of it.")
    scenes_only: bool = setting(False, "Make only what the segmenter and linker learn from.")
    workers: int = setting(2, "Processes that simulate.", low=1)
    profile: Profile = field(default_factory=Profile)

    @property
    def kinds(self) -> tuple[str, ...]:
        """Of its records. The last is written last, and marks a shard as made."""
        if self.scenes_only:
            return ("scenes",)
        return ("closeups",) if self.close_ups_only else ("scenes", "closeups", "views")


def training_frame(
    seed: int, index: int, hard: float = 0.0, focal: float = Profile.focal
) -> tuple[np.random.Generator, Frame]:
    rng = np.random.default_rng([seed, index])
    layout = Layout.hard(rng) if index % 50 < 50 * hard else None
    return rng, field_frame(rng, random_window(rng, focal), layout)


def _row_conditions(
    rng: np.random.Generator, camera: Camera, photographs: list[Photograph]
) -> Conditions:
    """Under white light: training brings its own lamps."""
    conditions = replace(Conditions.random(rng), lamp=LAMPS["white"], exposure=1.0)
    if rng.random() < _MORE_BLUNDERS:
        conditions = replace(conditions, blunders=True)
    if not photographs or rng.random() > _PICTURED_ROWS:
        return conditions
    radius = log_uniform(rng, 0.015, 0.05) * camera.fx
    foliage = without_fruit(rng, mosaic(rng, photographs, (camera.height, camera.width), radius))
    return replace(conditions, picture=foliage, pictured_leaves=rng.random() < 0.6)


def _frames(plan: DataPlan, indices: range) -> Iterator[tuple[np.random.Generator, Frame]]:
    """The first of them show whole plants, and the last are photographs if there are any."""
    photographs = read_photographs(Path(plan.photographs)) if plan.photographs else []
    rows = round(plan.rows * len(indices))
    simulated = len(indices) * (1 - _PHOTOGRAPHS_SHARE * bool(photographs))
    for count, index in enumerate(indices):
        rng = np.random.default_rng([plan.seed, index])
        if count >= simulated:
            yield rng, photograph_frame(rng, photographs, random_window(rng, plan.profile.focal))
        elif count >= rows and rng.random() < plan.balls:
            camera = random_window(rng, plan.profile.focal)
            yield rng, field_frame(rng, camera, Layout.with_balls(rng))
        elif count >= rows:
            yield training_frame(plan.seed, index, plan.hard, plan.profile.focal)
        else:
            if count % _VIEWS_OF_A_ROW == 0:
                row = Row.hard(rng) if rng.random() < plan.shoots else Row.random(rng)
                greenhouse = build_row(rng, row)
            camera = random_window(rng, plan.profile.focal)
            conditions = _row_conditions(rng, camera, photographs)
            pose = aisle_pose(rng, greenhouse)
            yield rng, photograph_row(rng, greenhouse, camera, pose, conditions)


def _some_trusses(rng: np.random.Generator, frame: Frame, kind: Kind, farthest: float) -> list[int]:
    """A few of the near trusses, chosen by how much of that kind of part they show."""
    labels = frame.truss_labels()
    near = (labels >= 0) & (frame.depth < farthest)
    count = len(frame.scene.trusses)
    in_sight = np.bincount(labels[near], minlength=count) >= _LEAST_PIXELS
    shown = np.bincount(labels[near & (frame.kinds == kind)], minlength=count)
    arrivals = rng.exponential(size=count) / np.sqrt(shown + _LEAST_PIXELS / 4)
    return [index for index in arrivals.argsort() if in_sight[index]][:_TRUSSES_A_FRAME]


def _close_ups(rng: np.random.Generator, frame: Frame, plan: DataPlan) -> list[np.ndarray]:
    trusses = _some_trusses(rng, frame, Kind.PEDUNCLE, _FARTHEST_CLOSE_UP)
    trusses *= _MORE_CLOSE_UPS if plan.close_ups_only else 1
    records = (close_up_record(rng, frame, index, plan.profile) for index in trusses)
    return [record for record in records if record is not None]


def _views(
    rng: np.random.Generator, frame: Frame, plan: DataPlan, cropper: CropperMasks | None
) -> list[np.ndarray]:
    if cropper and rng.random() < _CROPPERS_SHARE:
        masks = cropper(rng, frame)
    else:
        trusses = _some_trusses(rng, frame, Kind.FRUIT, CropSettings.max_range)
        masks = list(imperfect_masks(rng, frame, trusses))
    return [view_record(rng, frame, mask, plan.profile) for mask in masks]


def _make_shard(plan: DataPlan, folder: Path, shard: int) -> None:
    torch.set_num_threads(1)
    keep_freed_memory()
    cropper = CropperMasks(plan.cropper) if plan.cropper else None
    indices = range(shard * _SHARD_FRAMES, min((shard + 1) * _SHARD_FRAMES, plan.frames))
    records: dict[str, list[np.ndarray]] = {kind: [] for kind in plan.kinds}
    for rng, frame in _frames(plan, indices):
        if (frame.depth > 0).mean() < _LEAST_MEASURED:
            continue
        if "scenes" in records:
            records["scenes"].append(scene_record(rng, frame, plan.profile))
        if "views" in records:
            records["views"] += _views(rng, frame, plan, cropper)
        if "closeups" in records and not frame.fruit_only:
            records["closeups"] += _close_ups(rng, frame, plan)
    for kind, made in records.items():
        if made:
            with replacing(_shard_path(plan, folder, kind, shard)) as scratch:
                np.save(scratch, np.stack(made))


def _shard_path(plan: DataPlan, folder: Path, kind: str, shard: int) -> Path:
    return folder / f"{kind}_{plan.seed}_{shard:04}.npy"


def make_data(plan: DataPlan, folder: Path) -> None:
    if plan.photographs:
        read_photographs(Path(plan.photographs))  # so that a fault comes before any work
    claim_folder(folder, plan.profile)
    shards = range(-(-plan.frames // _SHARD_FRAMES))
    missing = [s for s in shards if not _shard_path(plan, folder, plan.kinds[-1], s).exists()]
    with ProcessPoolExecutor(plan.workers, multiprocessing.get_context("spawn")) as pool:
        list(tqdm(pool.map(partial(_make_shard, plan, folder), missing), "shards", len(missing)))
