"""Simulated test scenes, with one condition varied at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from pcc_ensemble_ros.evaluation.truth import LabelledFrame, label_simulated
from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.simulation.frames import DEFAULT_CAMERA, Frame, camera_of_size, field_frame
from pcc_ensemble_ros.simulation.rows import Conditions, Row, row_frame
from pcc_ensemble_ros.simulation.scenes import Layout

# Training data takes seeds under 1000, and 1000 to 1999 are for tuning.
CALIBRATION_SEED, TEST_SEED = 2000, 3000
_FAULT_SEVERITIES = 0.05, 0.3, 0.8
_ROW_RANGE = 1.0  # metres, within which a row's fruit counts


@dataclass(frozen=True)
class Condition:
    """`layout` None draws the whole field preset; otherwise only what it names is fixed."""

    layout: dict[str, float] | None = field(default_factory=dict)
    camera: Camera = DEFAULT_CAMERA
    shuffled: bool = False
    hanging: bool = False  # the field preset's greenhouses alone
    rows: bool = False  # whole plants, in place of the field preset
    shoots: bool = False  # those with many side shoots as thin as a peduncle


_RESOLUTIONS = (424, 240), (848, 480), (1280, 720), (1920, 1080)
SWEEPS: dict[str, dict[str, Condition]] = {
    "field": {"all": Condition(layout=None)},
    "hanging": {"all": Condition(hanging=True)},
    "rows": {"de-leafed": Condition(rows=True), "all": Condition(layout=None, rows=True)},
    "shoots": {"thin": Condition(rows=True, shoots=True)},
    "distance": {f"{d} m": Condition({"distance": d}) for d in (0.2, 0.35, 0.5, 0.75, 1.0)},
    "resolution": {f"{w}x{h}": Condition(camera=camera_of_size(w, h)) for w, h in _RESOLUTIONS},
    "roll": {f"{a} deg": Condition({"roll": np.radians(a)}) for a in (45, 90, 180)},
    "tilt": {f"{a} deg": Condition({"tilt": np.radians(a)}) for a in (-45, 25, 45)},
    "order": {"shuffled": Condition(shuffled=True)},
    "occlusion": {f"{n} leaves": Condition({"hanging": True, "occluders": n}) for n in (0, 1, 2, 4)}
    | {"edge on": Condition({"hanging": True, "edge_on": True})},
    "barren": {
        "foliage": Condition({"hanging": True, "trusses": 0}),
        "packaging": Condition({"hanging": False, "trusses": 0, "products": 8}),
        "balls": Condition({"trusses": 0, "balls": 3}),
    },
}


def _frame(condition: Condition, rng: np.random.Generator, index: int) -> Frame:
    """Unless fixed: two trusses at 0.5 m, in turn hanging and lying, fair to poor depth."""
    severity = _FAULT_SEVERITIES[index % len(_FAULT_SEVERITIES)]
    if condition.rows and condition.layout is None:
        return row_frame(rng, condition.camera)
    if condition.rows:
        row = Row.hard(rng) if condition.shoots else Row.random(rng, leafiness=0)
        return row_frame(rng, condition.camera, row, Conditions(fault_severity=severity))
    layout = None
    if condition.hanging:
        layouts = iter(lambda: Layout.random(rng), None)
        layout = next(each for each in layouts if each.hanging and each.trusses)
    elif condition.layout is not None:
        hanging = index % 2 == 0
        usual = Layout(hanging, 2, occluders=hanging, fault_severity=severity)
        layout = replace(usual, **condition.layout)  # type: ignore[arg-type]
    return field_frame(rng, condition.camera, layout)


def simulate(
    condition: Condition, count: int, seed: int, surfaces: bool = True
) -> Iterator[LabelledFrame]:
    farthest = _ROW_RANGE if condition.rows else np.inf
    for index in range(count):
        rng = np.random.default_rng([seed, index])
        frame = label_simulated(str(index), _frame(condition, rng, index), surfaces, farthest)
        if condition.shuffled:
            frame = replace(frame, cloud=frame.cloud.take(rng.permutation(len(frame.cloud))))
        yield frame
