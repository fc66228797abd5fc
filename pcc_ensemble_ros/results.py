"""What the pipeline finds. Lengths are in metres and positions in the input's frame."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.transform import Rotation

from pcc_ensemble_ros.io.cloud import Cloud

ON_STEM = -1  # of a completed point that lies on no fruit


@dataclass(frozen=True)
class Pose:
    position: np.ndarray  # (3,)
    orientation: np.ndarray  # (4,) quaternion x, y, z, w


@dataclass(frozen=True)
class Fruit:
    center: np.ndarray  # (3,)
    diameter: float  # of the sphere of equal volume
    ripeness: float  # 0 is green, 1 is red
    visible: float  # the share of its outline that the camera saw
    uncertainty: float  # the true centre is within this nine times in ten; NaN if unknown
    confidence: float
    inferred: bool  # next to none of it was seen; it is implied by the rest of the truss
    id: int = 0
    # (3, 3). Its ellipsoid's skin is center + diameter / 2 * stretch @ (each unit vector).
    stretch: np.ndarray = field(default_factory=lambda: np.eye(3))

    @property
    def volume(self) -> float:
        return math.pi / 6 * self.diameter**3

    def ellipsoid(self) -> tuple[Pose, np.ndarray]:
        """Its pose, and the (3,) semi-axes along that pose's x, y and z, from the shortest."""
        stretches, axes = np.linalg.eigh(self.stretch)
        orientation = Rotation.from_matrix(axes * np.sign(np.linalg.det(axes))).as_quat()
        return Pose(self.center, orientation), stretches * self.diameter / 2


@dataclass(frozen=True)
class Cut:
    """On the peduncle: x runs along it towards the plant, and z is the way to approach."""

    pose: Pose | None  # only a guess unless it is valid; None for a plain shape
    valid: bool
    reason: str = ""  # why it is not valid
    confidence: float = 0.0  # the chance that it lies within 5 mm of this truss's peduncle
    # These are NaN where no peduncle was found.
    uncertainty: float = math.nan  # a right cut is this near the centre line nine times in ten
    diameter: float = math.nan  # of the peduncle
    clearance: float = math.nan  # to the surface of the nearest main stem or side shoot


@dataclass(frozen=True)
class MainStem:
    """A stretch of main stem or side shoot that is in sight."""

    points: np.ndarray  # (M, 3) its centre line, from the lower end
    radii: np.ndarray  # (M,)


@dataclass(frozen=True)
class Truss:
    cloud: Cloud  # the completed surface
    observed: np.ndarray  # (N,) whether the camera measured the surface at that point
    uncertainty: np.ndarray  # (N,)
    crop: Cloud  # the measured points that it was completed from
    fruits: list[Fruit]
    pose: Pose  # of its box: x runs from base to tip, z away from the camera
    size: np.ndarray  # (3,) of its box
    confidence: float
    stem: np.ndarray  # (M, 3) a line from base to tip; empty if none was found
    cut: Cut
    id: int = 0
    on_fruit: np.ndarray | None = None  # (N,) each point's fruit's id, or ON_STEM; None if unknown

    @property
    def fruit_ids(self) -> np.ndarray:
        """`on_fruit`, as files and messages hold it."""
        ids = np.full(len(self.cloud), ON_STEM) if self.on_fruit is None else self.on_fruit
        return ids.astype(np.int32)

    def with_fruits(self, fruits: list[Fruit]) -> Truss:
        """With the same fruits, in their order, under other ids."""
        before = self.fruit_ids
        after = before.copy()
        for old, new in zip(self.fruits, fruits, strict=True):
            after[before == old.id] = new.id
        return replace(self, fruits=fruits, on_fruit=after)


@dataclass(frozen=True)
class Rejection:
    """A crop, or a fruit of one, that was not completed."""

    crop: Cloud
    reason: str

    @property
    def center(self) -> np.ndarray:
        return self.crop.points.mean(0)


@dataclass(frozen=True)
class Result:
    trusses: list[Truss] = field(default_factory=list)  # from the camera's left to its right
    rejected: list[Rejection] = field(default_factory=list)
    timing_ms: dict[str, float] = field(default_factory=dict)  # each stage, and "total"
    warning: str = ""  # a likely reason why nothing was found
    stems: list[MainStem] = field(default_factory=list)

    def summary(self) -> str:
        fruits = sum(len(truss.fruits) for truss in self.trusses)
        return f"trusses {len(self.trusses)}, fruits {fruits}, rejected crops {len(self.rejected)}"
