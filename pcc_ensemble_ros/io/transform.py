"""A rigid motion."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation


@dataclass(frozen=True)
class Transform:
    """Takes a point p of one frame to rotation @ p + translation in another."""

    rotation: np.ndarray
    translation: np.ndarray

    @classmethod
    def identity(cls) -> Transform:
        return cls(np.eye(3), np.zeros(3))

    @classmethod
    def from_message(cls, message: Any) -> Transform:
        """From anything shaped like a geometry_msgs/Transform."""
        turn, shift = message.rotation, message.translation
        rotation = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]).as_matrix()
        return cls(rotation, np.array([shift.x, shift.y, shift.z]))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return points @ self.rotation.T.astype(points.dtype) + self.translation.astype(points.dtype)

    def after(self, first: Transform) -> Transform:
        return Transform(self.rotation @ first.rotation, self(first.translation))

    def inverse(self) -> Transform:
        return Transform(self.rotation.T, -self.translation @ self.rotation)

    def towards(self, other: Transform, share: float) -> Transform:
        turn = Rotation.from_matrix(self.rotation.T @ other.rotation).as_rotvec() * share
        shift = self.translation + share * (other.translation - self.translation)
        return Transform(self.rotation @ Rotation.from_rotvec(turn).as_matrix(), shift)
