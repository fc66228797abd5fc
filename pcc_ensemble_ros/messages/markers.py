"""Results as RViz markers, one namespace for each kind."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pcc_ensemble_ros.messages.geometry import Make, point, pose, vector
from pcc_ensemble_ros.results import Fruit, Pose, Result, Truss

ARROW, CUBE, SPHERE, LINE_STRIP, TEXT, DELETE_ALL = 0, 1, 2, 4, 9, 3  # Marker's constants
_WHITE, _GREY, _CYAN = (1, 1, 1, 1), (0.5, 0.5, 0.5, 0.4), (0, 1, 1, 1)
_UNTURNED = np.array([0.0, 0, 0, 1])
_APPROACH = np.array([[0, 0, -0.04], [0, 0, 0]])


class _Shape(NamedTuple):
    namespace: str
    kind: int
    colour: tuple[float, float, float, float]
    pose: Pose
    scale: tuple[float, ...]
    points: np.ndarray = np.zeros((0, 3))
    text: str = ""


def _label(namespace: str, at: np.ndarray, lines: list[str], height: float) -> _Shape:
    return _Shape(
        namespace, TEXT, _WHITE, Pose(at, _UNTURNED), (0, 0, height), text="\n".join(lines)
    )


def _fruit_shapes(fruit: Fruit) -> Iterator[_Shape]:
    red, green = min(0.3 + 1.4 * fruit.ripeness, 1), min(1.5 * (1 - fruit.ripeness), 0.8)
    namespace, alpha = ("inferred_fruits", 0.2) if fruit.inferred else ("fruits", 0.45)
    where = Pose(fruit.center, _UNTURNED)
    yield _Shape(namespace, SPHERE, (red, green, 0.1, alpha), where, (fruit.diameter,) * 3)
    yield _Shape("uncertainty", SPHERE, _WHITE, where, (2 * fruit.uncertainty,) * 3)
    lines = [
        f"#{fruit.id} {fruit.diameter * 1e3:.0f}mm {fruit.volume * 1e6:.0f}ml",
        f"ripe:{fruit.ripeness:.0%} seen:{fruit.visible:.0%}",
    ]
    yield _label("fruit_labels", fruit.center, lines, 0.004)


def _truss_shapes(truss: Truss) -> Iterator[_Shape]:
    for fruit in truss.fruits:
        yield from _fruit_shapes(fruit)
    yield _Shape("boxes", CUBE, (1, 1, 1, 0.08), truss.pose, tuple(truss.size))
    if len(truss.stem):
        origin = Pose(np.zeros(3), _UNTURNED)
        yield _Shape("stems", LINE_STRIP, (0.2, 0.9, 0.2, 1), origin, (0.002, 0, 0), truss.stem)
    namespace, colour = ("cuts", _CYAN) if truss.cut.valid else ("invalid_cuts", _GREY)
    yield _Shape(namespace, ARROW, colour, truss.cut.pose, (0.003, 0.007, 0.01), _APPROACH)
    lines = [f"#{truss.id}", f"confidence:{truss.confidence:.2f}"]
    yield _label("truss_labels", truss.cut.pose.position, lines, 0.008)


def markers_message(make: Make, header: Any, result: Result) -> Any:
    shapes = [shape for truss in result.trusses for shape in _truss_shapes(truss)]
    shapes += [_label("rejected", poor.center, [poor.reason], 0.005) for poor in result.rejected]
    # Without the first, RViz keeps those of the last frame.
    markers = [make("visualization_msgs/Marker", header=header, action=DELETE_ALL)]
    markers += [
        make(
            "visualization_msgs/Marker",
            header=header,
            ns=shape.namespace,
            id=index,
            type=shape.kind,
            color=make(
                "std_msgs/ColorRGBA", **dict(zip("rgba", map(float, shape.colour), strict=True))
            ),
            pose=pose(make, shape.pose),
            scale=vector(make, *shape.scale),
            points=[point(make, node) for node in shape.points],
            text=shape.text,
        )
        for index, shape in enumerate(shapes, start=1)
    ]
    return make("visualization_msgs/MarkerArray", markers=markers)
