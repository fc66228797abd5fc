"""A node that publishes a simulated greenhouse as a RealSense would."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from pcc_ensemble_ros.messages.clouds import cloud_message
from pcc_ensemble_ros.messages.geometry import tf_message
from pcc_ensemble_ros.ros.messages import make, static_tf_publisher
from pcc_ensemble_ros.ros.parameters import declare_settings
from pcc_ensemble_ros.schema import setting
from pcc_ensemble_ros.settings import NodeSettings
from pcc_ensemble_ros.simulation.showcase import CAMERA_FRAME, DEMO_SEED, demo_frame
from pcc_ensemble_ros.simulation.sweep import WORLD


@dataclass(frozen=True)
class CameraSettings:
    topic: str = setting(NodeSettings.input_topic, "Where to publish.")
    frame_id: str = setting(CAMERA_FRAME, "The clouds' frame.")
    world_frame: str = setting("", "An upright frame in which to publish its place on /tf_static.")
    rate: float = setting(5.0, "Clouds a second.", 0.01, 100)
    seed: int = setting(DEMO_SEED, "Chooses the scene.", low=0)


class SimulatedCamera(Node):
    def __init__(self) -> None:
        super().__init__("simulated_camera", automatically_declare_parameters_from_overrides=True)
        settings = declare_settings(self, CameraSettings)
        cloud = demo_frame(settings.seed).cloud()
        padding = {"_": np.zeros(len(cloud), np.uint32)}  # a RealSense's points have 20 bytes
        self._message = cloud_message(make, Header(frame_id=settings.frame_id), cloud, padding)
        self._publisher = self.create_publisher(PointCloud2, settings.topic, 1)
        if settings.world_frame not in ("", settings.frame_id):
            in_world = Header(frame_id=settings.world_frame)
            static_tf_publisher(self).publish(tf_message(make, in_world, settings.frame_id, WORLD))
        self.create_timer(1 / settings.rate, self._publish)

    def _publish(self) -> None:
        self._message.header.stamp = self.get_clock().now().to_msg()
        self._publisher.publish(self._message)
