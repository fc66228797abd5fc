"""Says which fruits were found and yet not reported, and why."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from pcc_ensemble_ros.description.reading import Reading
from pcc_ensemble_ros.fruit.parts import FRUIT_SLOTS
from pcc_ensemble_ros.fruit.vetting import Breach
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.results import Rejection

_OWN_POINTS = 1.3  # radii from its centre, within which measured points are a fruit's
_LEAST_LEFT_OVER = 0.5  # fruits a member: one that half of them found

_REASONS = {
    Breach.TOO_SMALL: "a fruit of {diameter:.0f} mm is too small for these networks",
    Breach.TOO_LARGE: "a fruit of {diameter:.0f} mm is too large for these networks",
    Breach.TOO_NEAR: "a fruit, or a part of the robot, is nearer than crop.min_range",
}


def omissions(reading: Reading, crop: Cloud) -> Iterator[Rejection]:
    breaches = reading.findings.breaches
    slots = np.flatnonzero(breaches)
    for slot, fruit in zip(slots, reading.fruits(slots, 1), strict=True):
        distances = np.linalg.norm(crop.points - fruit.center, axis=1)
        reach = max(_OWN_POINTS * fruit.diameter / 2, distances.min())
        reason = _REASONS[breaches[slot]].format(diameter=1e3 * fruit.diameter)
        yield Rejection(crop.take(np.flatnonzero(distances <= reach)), reason)
    if reading.findings.left_over >= _LEAST_LEFT_OVER:
        yield Rejection(crop, f"too many fruits: those past {FRUIT_SLOTS} a truss are left out")
