"""Arrays as geometry_msgs."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np
from scipy.spatial.transform import Rotation

from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.results import Pose


class Make(Protocol):
    """Builds a message of a kind such as `geometry_msgs/Point`. Bytes are given as an array."""

    def __call__(self, kind: str, /, **fields: Any) -> Any: ...


def point(make: Make, values: np.ndarray) -> Any:
    x, y, z = values.astype(float).tolist()
    return make("geometry_msgs/Point", x=x, y=y, z=z)


def vector(make: Make, x: float, y: float, z: float) -> Any:
    return make("geometry_msgs/Vector3", x=float(x), y=float(y), z=float(z))


def quaternion(make: Make, values: np.ndarray) -> Any:
    x, y, z, w = values.astype(float).tolist()
    return make("geometry_msgs/Quaternion", x=x, y=y, z=z, w=w)


def pose(make: Make, value: Pose) -> Any:
    position, orientation = point(make, value.position), quaternion(make, value.orientation)
    return make("geometry_msgs/Pose", position=position, orientation=orientation)


def tf_message(make: Make, header: Any, child_frame: str, to_parent: Transform) -> Any:
    transform = make(
        "geometry_msgs/Transform",
        translation=vector(make, *to_parent.translation),
        rotation=quaternion(make, Rotation.from_matrix(to_parent.rotation).as_quat()),
    )
    stamped = make(
        "geometry_msgs/TransformStamped",
        header=header,
        child_frame_id=child_frame,
        transform=transform,
    )
    return make("tf2_msgs/TFMessage", transforms=[stamped])


def header(make: Make, sec: int, nanosec: int, frame: str) -> Any:
    stamp = make("builtin_interfaces/Time", sec=sec, nanosec=nanosec)
    return make("std_msgs/Header", stamp=stamp, frame_id=frame)
