"""The cuts in full, and the plants' solids, as our own messages."""

from __future__ import annotations

from typing import Any

import numpy as np

from pcc_ensemble_ros.messages.geometry import Make, point, pose, vector
from pcc_ensemble_ros.results import Fruit, MainStem, Result, Truss


def _cut(make: Make, truss: Truss) -> Any:
    copied = "valid", "reason", "confidence", "uncertainty", "diameter", "clearance"
    return make(
        "pcc_ensemble_ros/Cut",
        truss_id=truss.id,
        pose=pose(make, truss.cut.pose or truss.pose),
        **{name: getattr(truss.cut, name) for name in copied},
    )


def cuts_message(make: Make, header: Any, result: Result) -> Any:
    cuts = [_cut(make, truss) for truss in result.trusses]
    return make("pcc_ensemble_ros/CutArray", header=header, cuts=cuts)


def _stem(make: Make, stem: MainStem) -> Any:
    points = [point(make, node) for node in stem.points]
    return make("pcc_ensemble_ros/MainStem", points=points, radii=stem.radii.astype(np.float32))


def _ellipsoid(make: Make, truss_id: int, fruit: Fruit) -> Any:
    placed, semi_axes = fruit.ellipsoid()
    return make(
        "pcc_ensemble_ros/Ellipsoid",
        truss_id=truss_id,
        fruit_id=fruit.id,
        pose=pose(make, placed),
        semi_axes=vector(make, *semi_axes),
    )


def structure_message(make: Make, header: Any, result: Result) -> Any:
    return make(
        "pcc_ensemble_ros/Structure",
        header=header,
        stems=[_stem(make, stem) for stem in result.stems],
        fruits=[_ellipsoid(make, t.id, fruit) for t in result.trusses for fruit in t.fruits],
    )
