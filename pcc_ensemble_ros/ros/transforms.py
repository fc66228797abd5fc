"""tf2, asked without ever waiting."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.time import Time

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.snapshots import seconds
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.mapping.tracking import BACK_IN_TIME


class Transforms:
    def __init__(self, node: Node) -> None:
        try:
            import tf2_ros  # noqa: PLC0415 - the node runs without them until a frame is named
            import tf_transformations  # noqa: PLC0415
        except ImportError as error:
            raise InputError(
                f"'target_frame' needs tf2_ros and tf_transformations: {error}"
            ) from error
        self._matrix, self._fault = tf_transformations.quaternion_matrix, tf2_ros.TransformException
        self._buffer, self._latest = tf2_ros.Buffer(), -math.inf
        self._listener = tf2_ros.TransformListener(self._buffer, node)

    def notice(self, header: Any) -> None:
        """After a bag loops, tf2 refuses the new transforms as old until it is cleared."""
        if seconds(header) < self._latest - BACK_IN_TIME:
            self._buffer.clear()
        self._latest = seconds(header)

    def look_up(self, target: str, header: Any) -> Transform:
        source, time = header.frame_id.lstrip("/"), Time.from_msg(header.stamp)
        try:
            found = self._buffer.lookup_transform_core(target.lstrip("/"), source, time).transform
        except self._fault as error:
            raise InputError(f"no transform from '{source}' to '{target}': {error}") from error
        turn, shift = found.rotation, found.translation
        rotation = self._matrix([turn.x, turn.y, turn.z, turn.w])[:3, :3]
        return Transform(rotation, np.array([shift.x, shift.y, shift.z]))
