"""Our messages as results again."""

from __future__ import annotations

from typing import Any

import numpy as np

from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.pointcloud2 import decode, read_columns
from pcc_ensemble_ros.results import Cut, Fruit, Pose, Result, Truss

_NOTHING = Cloud(np.zeros((0, 3), np.float32))


def _xyz(message: Any) -> np.ndarray:
    return np.array([message.x, message.y, message.z])


def _pose(message: Any) -> Pose:
    return Pose(_xyz(message.position), np.append(_xyz(message.orientation), message.orientation.w))


def _fruit(message: Any) -> Fruit:
    copied = "id", "diameter", "ripeness", "visible", "uncertainty", "confidence", "inferred"
    return Fruit(center=_xyz(message.center), **{name: getattr(message, name) for name in copied})


def _of_truss(message: Any, truss_id: int) -> tuple[Cloud, dict[str, np.ndarray]]:
    if message is None or not message.width:
        return _NOTHING, {}
    columns = {name: column.ravel() for name, column in read_columns(message).items()}
    own = np.flatnonzero(columns["truss_id"] == truss_id)
    return decode(message).take(own), {name: column[own] for name, column in columns.items()}


def read_result(trusses: Any, completed: Any = None, crops: Any = None) -> Result:
    """From the messages of one stamp. Rejected crops are left out."""
    found = []
    for truss in trusses.trusses:
        cloud, columns = _of_truss(completed, truss.id)
        zeros = np.zeros(len(cloud), np.float32)
        found.append(
            Truss(
                cloud=cloud,
                observed=columns.get("observed", zeros) > 0,
                uncertainty=columns.get("uncertainty", zeros),
                crop=_of_truss(crops, truss.id)[0],
                fruits=[_fruit(fruit) for fruit in truss.fruits],
                pose=_pose(truss.pose),
                size=_xyz(truss.size),
                confidence=truss.confidence,
                stem=np.array([_xyz(node) for node in truss.stem]).reshape(-1, 3),
                cut=Cut(_pose(truss.cut_pose), truss.cut_valid),
                id=truss.id,
                on_fruit=columns.get("fruit_id"),
            )
        )
    return Result(found)
