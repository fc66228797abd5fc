"""Results as our own messages, which exist only after a colcon build."""

from __future__ import annotations

from std_msgs.msg import Header

from pcc_ensemble_ros import msg  # type: ignore[attr-defined]
from pcc_ensemble_ros.perception.results import Fruit, Result, Truss
from pcc_ensemble_ros.ros.geometry import point, pose, vector

TrussArray = msg.TrussArray


def _fruit(index: int, fruit: Fruit) -> msg.Fruit:
    return msg.Fruit(
        id=index,
        center=point(fruit.center),
        diameter=fruit.diameter,
        volume=fruit.volume,
        ripeness=fruit.ripeness,
        visible=fruit.visible,
        uncertainty=fruit.uncertainty,
        confidence=fruit.confidence,
        inferred=fruit.inferred,
    )


def _truss(index: int, truss: Truss) -> msg.Truss:
    return msg.Truss(
        id=index,
        fruits=[_fruit(*numbered) for numbered in enumerate(truss.fruits)],
        confidence=truss.confidence,
        pose=pose(truss.pose),
        size=vector(*truss.size),
        stem=[point(node) for node in truss.stem],
        cut_pose=pose(truss.cut.pose),
        cut_valid=truss.cut.valid,
    )


def trusses_message(header: Header, result: Result) -> msg.TrussArray:
    return TrussArray(
        header=header,
        trusses=[_truss(*numbered) for numbered in enumerate(result.trusses)],
        rejected=[
            msg.RejectedCrop(center=point(poor.center), points=len(poor.crop), reason=poor.reason)
            for poor in result.rejected
        ],
    )
