"""Results as RViz markers, one namespace for each kind."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pcc_ensemble_ros.messages.geometry import Make, point, pose, vector
from pcc_ensemble_ros.results import Fruit, MainStem, Pose, Rejection, Result, Truss

ARROW, CUBE, SPHERE, LINE_STRIP, LINE_LIST, TEXT = 0, 1, 2, 4, 5, 9  # Marker's types
DELETE_ALL = 3

Colour = tuple[float, float, float, float]
_WHITE = (1, 1, 1, 1)
_FAINT_WHITE = (1, 1, 1, 0.35)
_BLACK = (0, 0, 0, 1)
_GREEN = (0.2, 0.9, 0.2, 1)
_CYAN = (0, 1, 1, 1)
_ORANGE = (1, 0.6, 0.1, 1)
_VIOLET = (0.7, 0.4, 1, 0.8)
_YELLOW = (1, 1, 0, 1)

_UNTURNED = np.array([0.0, 0, 0, 1])
_ORIGIN = Pose(np.zeros(3), _UNTURNED)
_APPROACH = np.array([[0, 0, -0.04], [0, 0, 0]])
_CROSS = np.array([sign * axis for axis in np.eye(3) for sign in (-1, 1)])  # ends of three lines
# One line over the twelve edges of a unit box; it passes three of them twice.
_BOX_PATH = "000 100 110 010 000 001 101 100 101 111 110 111 011 010 011 001"
_BOX = np.array([[int(bit) - 0.5 for bit in corner] for corner in _BOX_PATH.split()])

_BLADE = (0.002, 0.03, 0.012)  # across the peduncle; from the camera the arrow is only a dot

_TEXT_HEIGHT = 0.014  # metres
_FRUIT_TEXT_SHARE = 0.27  # of its diameter, so that the label fits on the fruit
_LINE_PITCH = 1.7  # of the height
_SPACE_WIDTH = 0.4  # of the height; left at 0, RViz draws a space as wide as for text 1 m high
_LINE_LETTERS = 28
_CLEARANCE = 0.005  # metres between a label and what it names


class _Shape(NamedTuple):
    namespace: str
    kind: int
    colour: Colour
    pose: Pose
    scale: tuple[float, ...]
    points: np.ndarray = np.zeros((0, 3))
    text: str = ""


def _label(
    namespace: str, colour: Colour, at: np.ndarray, lines: list[str], height: float
) -> _Shape:
    scale = _SPACE_WIDTH * height, 0, height
    return _Shape(namespace, TEXT, colour, Pose(at, _UNTURNED), scale, text="\n".join(lines))


def _fruit_shapes(fruit: Fruit, towards_camera: np.ndarray) -> Iterator[_Shape]:
    red = min(0.3 + 1.4 * fruit.ripeness, 1)
    green = min(1.5 * (1 - fruit.ripeness), 0.8)
    namespace, alpha = ("inferred_fruits", 0.2) if fruit.inferred else ("fruits", 0.45)
    centre = Pose(fruit.center, _UNTURNED)
    placed, semi_axes = fruit.ellipsoid()
    yield _Shape(namespace, SPHERE, (red, green, 0.1, alpha), placed, tuple(2 * semi_axes))
    if math.isfinite(fruit.uncertainty):  # an uncalibrated ensemble states none
        bars = _CROSS * fruit.uncertainty
        yield _Shape("uncertainty", LINE_LIST, _YELLOW, centre, (0.001, 0, 0), bars)
    in_front = fruit.center + (fruit.diameter / 2 + _CLEARANCE) * towards_camera
    lines = [f"#{fruit.id}", f"{fruit.diameter * 1e3:.0f} mm"]
    yield _label("fruit_labels", _BLACK, in_front, lines, _FRUIT_TEXT_SHARE * fruit.diameter)


def _truss_label(truss: Truss, to_tip: np.ndarray, towards_camera: np.ndarray) -> _Shape:
    """Past the tip and level with the box's front, where neither fruit nor stem hides it."""
    lines = [f"truss {truss.id}", f"confidence {truss.confidence:.2f}"]
    if not truss.cut.valid:
        lines += textwrap.wrap(f"no cut: {truss.cut.reason}".rstrip(": "), _LINE_LETTERS)
    length, _, depth = truss.size
    past_tip = length / 2 + (len(lines) + 1) / 2 * _LINE_PITCH * _TEXT_HEIGHT
    at = truss.pose.position + past_tip * to_tip + (depth / 2 + _CLEARANCE) * towards_camera
    return _label("truss_labels", _WHITE, at, lines, _TEXT_HEIGHT)


def _truss_shapes(truss: Truss) -> Iterator[_Shape]:
    to_tip, _, away = Rotation.from_quat(truss.pose.orientation).as_matrix().T
    for fruit in truss.fruits:
        yield from _fruit_shapes(fruit, -away)
    yield _Shape("boxes", LINE_STRIP, _FAINT_WHITE, truss.pose, (0.0006, 0, 0), _BOX * truss.size)
    if len(truss.stem):
        yield _Shape("stems", LINE_STRIP, _GREEN, _ORIGIN, (0.002, 0, 0), truss.stem)
    if truss.cut.valid and truss.cut.pose:
        yield _Shape("cuts", ARROW, _CYAN, truss.cut.pose, (0.004, 0.01, 0.012), _APPROACH)
        yield _Shape("cuts", CUBE, _CYAN, truss.cut.pose, _BLADE)
    yield _truss_label(truss, to_tip, -away)


def _stem_shape(stem: MainStem) -> _Shape:
    width = 2 * float(np.median(stem.radii))
    return _Shape("main_stems", LINE_STRIP, _VIOLET, _ORIGIN, (width, 0, 0), stem.points)


def _rejection_label(rejection: Rejection) -> _Shape:
    lines = textwrap.wrap(rejection.reason, _LINE_LETTERS)
    return _label("rejected", _ORANGE, rejection.center, lines, _TEXT_HEIGHT)


def markers_message(make: Make, header: Any, result: Result) -> Any:
    shapes = [shape for truss in result.trusses for shape in _truss_shapes(truss)]
    shapes += [_stem_shape(stem) for stem in result.stems]
    shapes += [_rejection_label(rejection) for rejection in result.rejected]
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
