"""Renders pairs from a user's meshes: a depth camera's view, and the whole surface."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
import trimesh
from scipy.spatial.transform import Rotation
from tqdm import tqdm

from pcc_ensemble_ros.errors import InputError, needed
from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.ops.farthest import spread
from pcc_ensemble_ros.schema import setting
from pcc_ensemble_ros.settings import METRES

from .arrays import write_arrays
from .folders import category_of, files_under, share_of
from .pairs import POINTS, resized

_SUFFIXES = ".obj", ".ply", ".stl", ".off", ".glb", ".gltf"
_LARGEST = 5.0  # metres
_CAMERA = Camera.centred(192, 192, 384.0)
_FEWEST_TO_SPLIT = 3
_TRIES = 20


@dataclass(frozen=True)
class MeshPlan:
    views: int = setting(32, "Of each mesh, from random directions.", low=10)
    units: Literal["m", "cm", "mm"] = setting("m", "Of the meshes.")
    noise: float = setting(0.001, "Deviation of the depth, in metres.", low=0)
    seed: int = setting(0, "Decides the views.", low=0)


def _read_mesh(path: Path, units: str) -> Any:
    try:
        mesh = trimesh.load(path, force="mesh", skip_materials=True)
    except Exception as error:  # the library raises whatever its parsing trips over
        raise InputError(f"cannot read {path}: it is damaged or cut off") from error
    if not len(mesh.faces) or not mesh.area > 0:
        raise InputError(f"{path} holds no triangles")
    mesh.apply_translation(-mesh.bounds.mean(0)).apply_scale(METRES[units])
    if (size := mesh.extents.max()) > _LARGEST:
        raise InputError(f"{path} is {size:.0f} m across; say what its units are with --units")
    return mesh


def _views(path: Path, plan: MeshPlan, rng: np.random.Generator) -> list[tuple[np.ndarray, ...]]:
    open3d, mesh = needed("open3d"), _read_mesh(path, plan.units)
    scene = open3d.t.geometry.RaycastingScene()
    scene.add_triangles(
        *map(open3d.core.Tensor, (np.float32(mesh.vertices), np.uint32(mesh.faces)))
    )
    dense = trimesh.sample.sample_surface(mesh, 4 * POINTS, seed=plan.seed)[0]
    surface = spread(torch.tensor(dense, dtype=torch.float32)[None], POINTS)[0].numpy()
    radius = np.linalg.norm(mesh.vertices, axis=1).max()
    rays = _CAMERA.unproject(np.ones((_CAMERA.height, _CAMERA.width))).reshape(-1, 3)
    views: list[tuple[np.ndarray, ...]] = []
    for _ in range(_TRIES * plan.views):
        turn = Rotation.from_quat(rng.normal(size=4)).as_matrix()
        ahead = np.array([0, 0, radius * rng.uniform(4.2, 7)])
        cast = np.hstack(
            [np.broadcast_to(-ahead @ turn, rays.shape), rays @ turn], dtype=np.float32
        )
        depth = scene.cast_rays(open3d.core.Tensor(cast))["t_hit"].numpy()
        if (hit := np.isfinite(depth)).sum() > 1:
            seen = rays[hit] * rng.normal(depth[hit], plan.noise)[:, None]
            views.append((resized(seen, POINTS), surface @ turn.T + ahead))
        if len(views) == plan.views:
            return views
    raise InputError(f"{path} is too thin for a camera to see")


def write_mesh_pairs(plan: MeshPlan, meshes: Path, folder: Path) -> None:
    """Whole meshes are held out or, of fewer than three, some views of each."""
    files = files_under(meshes, _SUFFIXES)
    if not files:
        raise InputError(f"{meshes} holds no meshes ({', '.join(_SUFFIXES)})")
    rng = np.random.default_rng(plan.seed)
    pairs = {
        name / str(index): pair
        for name, path in tqdm(files.items(), "meshes")
        for index, pair in enumerate(_views(path, plan, rng))
    }
    for split in "train", "validation", "test":
        chosen = share_of(pairs, split)
        if len(files) >= _FEWEST_TO_SPLIT:
            shapes = set(share_of(files, split))
            chosen = [view for view in pairs if view.parent in shapes]
        categories = np.array([category_of(view.parent) for view in chosen])
        write_arrays(
            folder / f"{split}.npz", [pairs[view] for view in chosen], categories=categories
        )
