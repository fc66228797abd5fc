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
from pcc_ensemble_ros.simulation.truss import Organ

_SURFACE_POINTS = 30000


@dataclass(frozen=True)
class TrueTruss:
    centres: np.ndarray  # (F, 3)
    diameters: np.ndarray
    visible: np.ndarray
    surface: np.ndarray | None = None  # (N, 3), dense
    ripeness: np.ndarray | None = None
    peduncle: np.ndarray | None = None  # (N, 3) along its centre line
    stem: np.ndarray | None = None  # (N, 3) along the centre line of peduncle and rachis


@dataclass(frozen=True)
class LabelledFrame:
    name: str
    cloud: Cloud
    trusses: list[TrueTruss]


def label_simulated(name: str, frame: Frame, surfaces: bool = True) -> LabelledFrame:
    rng, trusses = np.random.default_rng(0), []
    for truss, visible, ripeness in zip(
        frame.scene.trusses, frame.visible, frame.scene.ripeness, strict=True
    ):
        starts, ends, _ = truss.stem_links()
        lines, organs = np.linspace(starts, ends, 60, axis=1), truss.organs[1:]
        trusses.append(
            TrueTruss(
                truss.centres,
                truss.diameters,
                visible,
                truss.surface(rng, _SURFACE_POINTS) if surfaces else None,
                ripeness,
                peduncle=lines[organs == Organ.PEDUNCLE].reshape(-1, 3),
                stem=lines[organs <= Organ.RACHIS].reshape(-1, 3),
            )
        )
    return LabelledFrame(name, frame.cloud(), trusses)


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
        dense = folder / f"{name}_surfaces.npz"
        surfaces = dict(np.load(dense)) if dense.exists() else {}
        yield LabelledFrame(
            name,
            read_depth_image(*images, folder / "camera_info.yaml", settings),
            [replace(t, surface=surfaces.get(f"truss_{i}")) for i, t in enumerate(labels[name])],
        )
