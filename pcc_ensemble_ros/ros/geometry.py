"""Arrays as geometry_msgs."""

from __future__ import annotations

import numpy as np
from geometry_msgs.msg import Point, Quaternion, Vector3
from geometry_msgs.msg import Pose as PoseMessage

from pcc_ensemble_ros.perception.results import Pose


def point(values: np.ndarray) -> Point:
    return Point(**dict(zip("xyz", map(float, values), strict=True)))


def vector(x: float, y: float, z: float) -> Vector3:
    return Vector3(x=float(x), y=float(y), z=float(z))


def pose(value: Pose) -> PoseMessage:
    orientation = Quaternion(**dict(zip("xyzw", map(float, value.orientation), strict=True)))
    return PoseMessage(position=point(value.position), orientation=orientation)
