"""Results as RViz markers, one namespace for each kind."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from geometry_msgs.msg import Pose
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from pcc_ensemble_ros.perception.results import Fruit, Result, Truss
from pcc_ensemble_ros.ros.geometry import point, pose, vector

Rgba = tuple[float, float, float, float]
_WHITE, _GREY, _CYAN = (1, 1, 1, 1), (0.5, 0.5, 0.5, 0.4), (0, 1, 1, 1)


def _marker(namespace: str, shape: int, colour: Rgba, **fields: Any) -> Marker:
    rgba = ColorRGBA(**dict(zip("rgba", map(float, colour), strict=True)))
    return Marker(ns=namespace, type=shape, color=rgba, **fields)


def _label(namespace: str, at: np.ndarray, lines: list[str], height: float) -> Marker:
    where, scale = Pose(position=point(at)), vector(0, 0, height)
    text = "\n".join(lines)
    return _marker(namespace, Marker.TEXT_VIEW_FACING, _WHITE, pose=where, scale=scale, text=text)


def _ball(namespace: str, at: np.ndarray, diameter: float, colour: Rgba) -> Marker:
    scale = vector(diameter, diameter, diameter)
    return _marker(namespace, Marker.SPHERE, colour, pose=Pose(position=point(at)), scale=scale)


def _fruit_markers(fruit: Fruit) -> Iterator[Marker]:
    red, green = min(0.3 + 1.4 * fruit.ripeness, 1), min(1.5 * (1 - fruit.ripeness), 0.8)
    namespace, alpha = ("inferred_fruits", 0.2) if fruit.inferred else ("fruits", 0.45)
    yield _ball(namespace, fruit.center, fruit.diameter, (red, green, 0.1, alpha))
    yield _ball("uncertainty", fruit.center, 2 * fruit.uncertainty, _WHITE)
    lines = [
        f"{fruit.diameter * 1e3:.0f}mm {fruit.volume * 1e6:.0f}ml",
        f"ripe:{fruit.ripeness:.0%} seen:{fruit.visible:.0%}",
    ]
    yield _label("fruit_labels", fruit.center, lines, 0.004)


def _truss_markers(index: int, truss: Truss) -> Iterator[Marker]:
    for fruit in truss.fruits:
        yield from _fruit_markers(fruit)
    yield _marker(
        "boxes", Marker.CUBE, (1, 1, 1, 0.08), pose=pose(truss.pose), scale=vector(*truss.size)
    )
    if len(truss.stem):
        points, width = [point(node) for node in truss.stem], vector(0.002, 0, 0)
        yield _marker("stems", Marker.LINE_STRIP, (0.2, 0.9, 0.2, 1), points=points, scale=width)
    namespace, colour = ("cuts", _CYAN) if truss.cut.valid else ("invalid_cuts", _GREY)
    approach = [point(np.array([0, 0, -0.04])), point(np.zeros(3))]
    where, scale = pose(truss.cut.pose), vector(0.003, 0.007, 0.01)
    yield _marker(namespace, Marker.ARROW, colour, pose=where, points=approach, scale=scale)
    lines = [f"#{index}", f"confidence:{truss.confidence:.2f}"]
    yield _label("truss_labels", truss.cut.pose.position, lines, 0.008)


def markers_message(header: Header, result: Result) -> MarkerArray:
    markers = [Marker(action=Marker.DELETEALL)]  # or RViz keeps those of the last frame
    for index, truss in enumerate(result.trusses):
        markers += _truss_markers(index, truss)
    markers += [_label("rejected", poor.center, [poor.reason], 0.005) for poor in result.rejected]
    for index, marker in enumerate(markers):
        marker.header, marker.id = header, index
    return MarkerArray(markers=markers)
