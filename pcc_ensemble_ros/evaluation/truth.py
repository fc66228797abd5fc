"""Frames whose fruits are known: simulated ones, and labelled folders."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.depth_image import read_depth_image
from pcc_ensemble_ros.settings import Settings
from pcc_ensemble_ros.simulation.frames import Frame
from pcc_ensemble_ros.simulation.solids import Kind
from pcc_ensemble_ros.simulation.truss import Organ

COUNTED_FROM = 0.25  # the visible share from which a fruit should be found
_SURFACE_POINTS = 30000
_LINK_POINTS = 60
_STEM_STEP = 0.002  # metres


@dataclass(frozen=True)
class TrueTruss:
    centres: np.ndarray  # (F, 3)
    diameters: np.ndarray
    visible: np.ndarray
    surface: np.ndarray | None = None  # (N, 3), dense
    ripeness: np.ndarray | None = None
    peduncle: np.ndarray | None = None  # (N, 3) along its centre line
    stem: np.ndarray | None = None  # (N, 3) along the centre line of peduncle and rachis
    peduncle_seen: float = 0.0  # metres of it in sight


@dataclass(frozen=True)
class LabelledFrame:
    name: str
    cloud: Cloud
    trusses: list[TrueTruss]
    # (N, 4) x, y, z and radius along main stems and side shoots. None if cuts cannot be scored.
    stems: np.ndarray | None = None


def _seen_length(frame: Frame, index: int, line: np.ndarray) -> float:
    """Metres of a truss's (N, 3) peduncle that the picture shows."""
    camera = frame.camera
    columns, rows, _ = np.rint(line @ camera.matrix.T / line[:, 2:].clip(1e-3)).astype(int).T
    inside = (columns >= 0) & (columns < camera.width) & (rows >= 0) & (rows < camera.height)
    pixels = rows * inside, columns * inside
    first, last = frame.scene.first_parts[index : index + 2]
    own = (frame.parts[pixels] >= first) & (frame.parts[pixels] < last)
    seen = inside & own & (frame.kinds[pixels] == Kind.PEDUNCLE)
    return float(np.linalg.norm(np.diff(line, axis=0), axis=1) @ seen[1:])


def _dense_stems(frame: Frame) -> np.ndarray:
    lines = [np.zeros((0, 4))]
    for stem in frame.scene.stems:
        lengths = np.append(0, np.linalg.norm(np.diff(stem.joints, axis=0), axis=1).cumsum())
        steps = np.arange(0, lengths[-1], _STEM_STEP)
        columns = [np.interp(steps, lengths, each) for each in (*stem.joints.T, stem.radii)]
        lines.append(np.column_stack(columns))
    return np.concatenate(lines)


def label_simulated(
    name: str, frame: Frame, surfaces: bool = True, farthest: float = np.inf
) -> LabelledFrame:
    """Fruit beyond `farthest` metres counts as out of sight."""
    rng = np.random.default_rng(0)
    trusses = []
    for index, truss in enumerate(frame.scene.trusses):
        starts, ends, _ = truss.stem_links()
        lines = np.linspace(starts, ends, _LINK_POINTS, axis=1)
        organs = truss.organs[1:]
        peduncle = lines[organs == Organ.PEDUNCLE].reshape(-1, 3)
        in_range = truss.centres[:, 2] < farthest
        trusses.append(
            TrueTruss(
                truss.centres,
                truss.diameters,
                frame.visible[index] * in_range,
                truss.surface(rng, _SURFACE_POINTS) if surfaces and in_range.any() else None,
                frame.scene.ripeness[index],
                peduncle=peduncle,
                stem=lines[organs <= Organ.RACHIS].reshape(-1, 3),
                peduncle_seen=_seen_length(frame, index, peduncle),
            )
        )
    return LabelledFrame(name, frame.cloud(), trusses, _dense_stems(frame))


def read_labels(path: Path) -> dict[str, list[TrueTruss]]:
    """A fruits.json: for each frame, its trusses, each a list of fruits."""
    try:
        return {
            name: [
                TrueTruss(
                    np.array([fruit["center"] for fruit in truss], float).reshape(len(truss), 3),
                    np.array([fruit["diameter"] for fruit in truss], float),
                    np.array([fruit.get("visible", 1.0) for fruit in truss], float),
                )
                for truss in trusses
            ]
            for name, trusses in json.loads(path.read_bytes()).items()
        }
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"cannot use the labels in {path}: {error!r}") from error


def read_labelled_folder(
    folder: Path, names: list[str] | None = None, settings: Settings | None = None
) -> Iterator[LabelledFrame]:
    """The frames that `fruits.json` names, or those of them in `names`."""
    labels = read_labels(folder / "fruits.json")
    if unknown := [name for name in names or () if name not in labels]:
        raise InputError(f"{folder / 'fruits.json'} has no frame {unknown[0]!r}")
    for name in names or labels:
        images = folder / f"{name}_depth.png", folder / f"{name}_rgb.png"
        cloud = read_depth_image(*images, folder / "camera_info.yaml", settings)
        surfaces = _arrays(folder / f"{name}_surfaces.npz")
        plants = _arrays(folder / f"{name}_plants.npz")
        seen = dict(enumerate(plants.get("peduncle_seen", ())))
        trusses = [
            replace(
                truss,
                surface=surfaces.get(f"truss_{index}"),
                peduncle=plants.get(f"peduncle_{index}"),
                peduncle_seen=seen.get(index, 0.0),
            )
            for index, truss in enumerate(labels[name])
        ]
        stems = plants["stems"][:, :4] if "stems" in plants else None
        yield LabelledFrame(name, cloud, trusses, stems)


def _arrays(path: Path) -> dict[str, np.ndarray]:
    return dict(np.load(path)) if path.exists() else {}
