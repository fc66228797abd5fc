"""One crop's share of the batched tensors, as arrays, and its parts in metres."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from pcc_ensemble_ros.description.stem import StemNodes
from pcc_ensemble_ros.fruit.parts import ACCEPTED, HIDDEN
from pcc_ensemble_ros.results import Fruit


class Reading(NamedTuple):
    """The fields have the types of the batch, but with arrays that lack its first axis."""

    normalisation: Any  # to the input's frame
    findings: Any
    surface: Any

    @property
    def scale(self) -> float:
        return self.normalisation.scale

    def to_metres(self, normalised: np.ndarray) -> np.ndarray:
        centre, axes, scale = self.normalisation
        return normalised @ (axes * scale) + centre

    def fruits(self, chosen: np.ndarray, uncertainty_scale: float) -> list[Fruit]:
        """Those in the `chosen` slots."""
        fruits = self.findings.fruits
        axes = self.normalisation.axes
        centres = self.to_metres(fruits.centres)
        stretches = axes.T @ self.findings.stretches[chosen] @ axes
        return [
            Fruit(
                center=centres[slot],
                diameter=float(2 * fruits.radii[slot] * self.scale),
                ripeness=float(fruits.ripeness[slot]),
                visible=float(fruits.visible[slot]),
                uncertainty=float(fruits.error[slot] * uncertainty_scale * self.scale),
                confidence=float(fruits.confidence[slot]),
                inferred=bool(fruits.visible[slot] < HIDDEN),
                id=number,
                stretch=stretches[number],
            )
            for number, slot in enumerate(chosen)
        ]

    def stem_nodes(self) -> StemNodes:
        nodes = StemNodes.of(self.findings.stem, self.normalisation)
        return nodes.take(nodes.confidence >= ACCEPTED)
