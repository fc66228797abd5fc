"""What RViz needs besides the results: the scene, and a frame to look from."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.messages.clouds import cloud_message
from pcc_ensemble_ros.messages.view import ViewFrame
from pcc_ensemble_ros.results import Result
from pcc_ensemble_ros.ros.messages import make, static_tf_publisher

_MOST_POINTS = 150_000


class View:
    """Idle until something subscribes to ~/scene, so a robot without RViz pays nothing for it.

    The camera's own topic would not do: it may be best effort, in millimetres, or two images.
    """

    def __init__(self, node: Node) -> None:
        self._scene = node.create_publisher(PointCloud2, "~/scene", 1)
        self._frame = ViewFrame(f"{node.get_fully_qualified_name()[1:]}/view")
        self._tf: Any = static_tf_publisher(node) if find_spec("tf2_msgs") else None

    @property
    def watched(self) -> bool:
        return bool(self._scene.get_subscription_count())

    def show(
        self, header: Header, scene: Cloud, to_target: Transform | None, result: Result
    ) -> bool:
        """`scene` is in metres in the input's frame. Returns whether the view frame moved."""
        to_target = to_target or Transform.identity()
        scene = scene.take(np.arange(0, len(scene), len(scene) // _MOST_POINTS + 1))
        placement = self._tf and self._frame.follow(make, header, scene, to_target, result)
        if placement:
            self._tf.publish(placement)
        moved = Cloud(to_target(scene.points), scene.colours)
        self._scene.publish(cloud_message(make, header, moved, {}))
        return bool(placement)
