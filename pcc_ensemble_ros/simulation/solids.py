"""What the renderer draws: stretched unit shapes, each with a paint."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.simulation.geometry import frames_along

# Plain integers, because numba reads them as constants.
SPHERE, CYLINDER, BOX, BLADE, LOBED_LEAF, ROUND_LEAF = range(6)
MOTTLED, SHOULDERED, SLOTTED, PRINTED, VEINED, PICTURED, RIBBED, PINNATE, CREASED, THICKET = range(
    10
)
NOT_TRUSS = -1


class Kind(IntEnum):
    """What a solid, or a pixel, shows."""

    OTHER = 0
    LEAF = 1  # with its petiole, or the stub of one
    STEM = 2  # a main stem or a side shoot
    PEDUNCLE = 3  # from here on in the order of `Organ`
    RACHIS = 4
    PEDICEL = 5  # with its calyx or flower
    FRUIT = 6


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
        kinds: np.ndarray | int = Kind.OTHER,
    ) -> None:
        """Add copies of a unit shape; the columns of each of `axes` are its half-extents."""
        centres, axes = centres.reshape(-1, 3), axes.reshape(-1, 3, 3)
        paints = np.empty((len(centres), 10))
        paints[:, :3], paints[:, 3:6] = paint.first, paint.second
        paints[:, 6:] = paint.pattern, paint.frequency, paint.gloss, paint.sharpness
        shapes, parts = np.full(len(centres), shape), np.full(len(centres), parts)
        kinds = np.full(len(centres), kinds, np.uint8)
        self._batches.append((shapes, centres, axes, paints, parts, kinds))

    def add_rods(
        self,
        starts: np.ndarray,
        ends: np.ndarray,
        radii: np.ndarray | float,
        paint: Paint,
        parts: np.ndarray | int = NOT_TRUSS,
        kinds: np.ndarray | int = Kind.OTHER,
    ) -> None:
        halves = np.empty((len(starts), 1, 3))
        halves[:, 0, 0] = halves[:, 0, 1] = radii
        # A little extra length closes the gap at a bend.
        halves[:, 0, 2] = np.linalg.norm(ends - starts, axis=1) / 2 + 0.3 * radii
        axes = frames_along(ends - starts) * halves
        self.add(CYLINDER, (starts + ends) / 2, axes, paint, parts, kinds)

    def extend(self, other: Solids, first_part: int = 0) -> None:
        """Add all of `other`, with its parts numbered from `first_part`."""
        *rest, parts, kinds = other.columns()
        self._batches.append((*rest, np.where(parts >= 0, parts + first_part, parts), kinds))

    def chosen(self, indices: np.ndarray, new_parts: np.ndarray) -> Solids:
        """Some of the solids. Part i becomes `new_parts[i]`."""
        *rest, parts, kinds = (column[indices] for column in self.columns())
        return Solids([(*rest, np.append(new_parts, NOT_TRUSS)[parts], kinds)])

    def moved(self, transform: Transform) -> Solids:
        shapes, centres, axes, *rest = self.columns()
        return Solids([(shapes, transform(centres), transform.rotation @ axes, *rest)])

    def columns(self) -> tuple[np.ndarray, ...]:
        """Shapes, centres, axes, paints, parts and kinds."""
        if len(self._batches) > 1:
            self._batches = [tuple(map(np.concatenate, zip(*self._batches, strict=True)))]
        return self._batches[0]
