"""What the renderer draws: stretched unit shapes, each with a paint."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.simulation.geometry import frames_along

# Plain integers, because numba reads them as constants.
SPHERE, CYLINDER, BOX, BLADE = range(4)
MOTTLED, SHOULDERED, SLOTTED, PRINTED, VEINED, PICTURED = range(6)
NOT_TRUSS = -1


@dataclass(frozen=True)
class Paint:
    """Two colours, the pattern that mixes them, and how the surface shines."""

    first: np.ndarray  # (3,) or one row a solid, sRGB from 0 to 1
    second: np.ndarray
    pattern: int = MOTTLED
    frequency: float = 60.0  # pattern repeats a metre
    gloss: float = 0.05
    sharpness: float = 20.0


@dataclass
class Solids:
    """A growing list of solids, as the columns that the renderer reads."""

    _batches: list[tuple[np.ndarray, ...]] = field(default_factory=list)

    def add(
        self,
        shape: int,
        centres: np.ndarray,
        axes: np.ndarray,
        paint: Paint,
        parts: np.ndarray | int = NOT_TRUSS,
    ) -> None:
        """Add copies of a unit shape; the columns of each of `axes` are its half-extents."""
        centres, axes = centres.reshape(-1, 3), axes.reshape(-1, 3, 3)
        paints = np.empty((len(centres), 10))
        paints[:, :3], paints[:, 3:6] = paint.first, paint.second
        paints[:, 6:] = paint.pattern, paint.frequency, paint.gloss, paint.sharpness
        shapes, parts = np.full(len(centres), shape), np.full(len(centres), parts)
        self._batches.append((shapes, centres, axes, paints, parts))

    def add_rods(
        self,
        starts: np.ndarray,
        ends: np.ndarray,
        radii: np.ndarray | float,
        paint: Paint,
        parts: np.ndarray | int = NOT_TRUSS,
    ) -> None:
        halves = np.empty((len(starts), 1, 3))
        halves[:, 0, 0] = halves[:, 0, 1] = radii
        # A little extra length closes the gap at a bend.
        halves[:, 0, 2] = np.linalg.norm(ends - starts, axis=1) / 2 + 0.3 * radii
        self.add(CYLINDER, (starts + ends) / 2, frames_along(ends - starts) * halves, paint, parts)

    def moved(self, transform: Transform) -> Solids:
        shapes, centres, axes, *rest = self.columns()
        return Solids([(shapes, transform(centres), transform.rotation @ axes, *rest)])

    def columns(self) -> tuple[np.ndarray, ...]:
        """Shapes, centres, axes, paints and parts."""
        return tuple(np.concatenate(column) for column in zip(*self._batches, strict=True))
