"""Scores fruit against outlines in the picture, where nobody measured its place in space."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.camera_info import lens_of, read_camera_info
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.depth_image import read_depth_image
from pcc_ensemble_ros.mapping.tracking import match
from pcc_ensemble_ros.results import Result
from pcc_ensemble_ros.settings import Settings
from pcc_ensemble_ros.simulation.drawn_depth import photograph_frame
from pcc_ensemble_ros.simulation.frames import DEFAULT_CAMERA
from pcc_ensemble_ros.simulation.photographs import read_photographs

OUTLINES = "outlines.json"
_RANGE = 1.0  # metres, within which an outline must have some depth to count
_LARGE = 0.85  # the quantile of a frame's areas that stands for a whole, near fruit
_LEAST_AREA = 0.25  # of that
_CIRCLE_ROUNDS = 300


class OutlinedFrame(NamedTuple):
    cloud: Cloud
    camera: Camera
    circles: np.ndarray  # (F, 3) column, row and radius of the circle around each outline
    counted: np.ndarray  # (F,) whether each should be found


def _enclosing_circle(pixels: np.ndarray) -> list[float]:
    """By Badoiu and Clarkson's steps towards the farthest of (N, 2) pixels."""
    centre = pixels.mean(0)
    for step in range(_CIRCLE_ROUNDS):
        centre += (pixels[np.linalg.norm(pixels - centre, axis=1).argmax()] - centre) / (step + 2)
    return [*centre, np.linalg.norm(pixels - centre, axis=1).max()]


def _outlined(cloud: Cloud, camera: Camera, fruits: list[np.ndarray]) -> OutlinedFrame:
    """Each fruit is its (N, 2) columns and rows."""
    fruits = [pixels for pixels in fruits if len(pixels)]
    near = cloud.points[cloud.points[:, 2] < _RANGE]
    columns, rows, _ = np.rint(near @ camera.matrix.T / near[:, 2:]).astype(int).T
    measured = np.zeros((camera.width, camera.height), bool)
    measured[columns.clip(0, camera.width - 1), rows.clip(0, camera.height - 1)] = True
    areas = np.array([len(pixels) for pixels in fruits])
    is_large = areas >= _LEAST_AREA * np.quantile(areas if fruits else 0, _LARGE)
    has_depth = np.array([measured[tuple(pixels.T)].any() for pixels in fruits], bool)
    circles = np.array([_enclosing_circle(pixels) for pixels in fruits]).reshape(-1, 3)
    return OutlinedFrame(cloud, camera, circles, is_large & has_depth)


def _filled(outline: list[list[float]], camera: Camera) -> np.ndarray:
    mask = Image.new("1", (camera.width, camera.height))
    ImageDraw.Draw(mask).polygon([(x, y) for x, y in outline], fill=1)
    return np.argwhere(np.array(mask).T)


def read_outlined_folder(folder: Path, settings: Settings) -> Iterator[OutlinedFrame]:
    """The frames that its `outlines.json` names. Their images are taken as rectified."""
    info = read_camera_info(folder / "camera_info.yaml")
    camera = lens_of(info, (info.width, info.height), "rectified", ())[0].pinhole
    try:
        labels = json.loads((folder / OUTLINES).read_bytes())
        frames = {
            n: [_filled(f["outline"], camera) for f in fruits] for n, fruits in labels.items()
        }
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"cannot use the outlines in {folder / OUTLINES}: {error!r}") from error
    settings = replace(settings, image_kind="rectified")
    for name, fruits in frames.items():
        images = folder / f"{name}_depth.png", folder / f"{name}_rgb.png"
        cloud = read_depth_image(*images, folder / "camera_info.yaml", settings)
        yield _outlined(cloud, camera, fruits)


def drawn_frames(folder: Path, count: int, seed: int) -> Iterator[OutlinedFrame]:
    """Mosaics of outlined photographs, in their own colours, on drawn depth with decoys."""
    photographs = read_photographs(folder)
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        frame = photograph_frame(rng, photographs, DEFAULT_CAMERA, varied=False)
        pixels = np.argwhere(frame.parts.T >= 0)
        parts = frame.parts.T[tuple(pixels.T)]
        yield _outlined(frame.cloud(), frame.camera, [pixels[parts == p] for p in np.unique(parts)])


def score_outlines(pairs: Iterable[tuple[OutlinedFrame, Result]]) -> dict[str, float]:
    found: list[bool] = []
    right: list[bool] = []
    for frame, result in pairs:
        seen = [f.center for truss in result.trusses for f in truss.fruits if not f.inferred]
        centres = np.array(seen).reshape(-1, 3)
        pixels = centres @ frame.camera.matrix.T / centres[:, 2:]
        middles = np.column_stack([frame.circles[:, :2], np.ones(len(frame.circles))])
        matches = match(pixels, middles, 2 * frame.circles[:, 2])
        found += [index in matches.values() for index in np.flatnonzero(frame.counted)]
        right += [index in matches for index in range(len(seen))]
    shares = {"recall": found, "precision": right}
    return {"fruits": len(found)} | {n: round(float(np.mean(v)), 4) for n, v in shares.items() if v}
