"""Results as our own messages."""

from __future__ import annotations

from typing import Any

from pcc_ensemble_ros.messages.geometry import Make, point, pose, vector
from pcc_ensemble_ros.results import Fruit, Result, Truss


def _fruit(make: Make, fruit: Fruit) -> Any:
    copied = (
        "id",
        "diameter",
        "volume",
        "ripeness",
        "visible",
        "uncertainty",
        "confidence",
        "inferred",
    )
    fields = {name: getattr(fruit, name) for name in copied}
    return make("pcc_ensemble_ros/Fruit", center=point(make, fruit.center), **fields)


def _truss(make: Make, truss: Truss) -> Any:
    return make(
        "pcc_ensemble_ros/Truss",
        id=truss.id,
        fruits=[_fruit(make, fruit) for fruit in truss.fruits],
        confidence=truss.confidence,
        pose=pose(make, truss.pose),
        size=vector(make, *truss.size),
        stem=[point(make, node) for node in truss.stem],
        cut_pose=pose(make, truss.cut.pose or truss.pose),
        cut_valid=truss.cut.valid,
    )


def trusses_message(make: Make, header: Any, result: Result) -> Any:
    return make(
        "pcc_ensemble_ros/TrussArray",
        header=header,
        trusses=[_truss(make, truss) for truss in result.trusses],
        rejected=[
            make(
                "pcc_ensemble_ros/RejectedCrop",
                center=point(make, poor.center),
                points=len(poor.crop),
                reason=poor.reason,
            )
            for poor in result.rejected
        ],
    )
