"""An example to copy: publishes where to cut the ripest truss, where to wait before that, and
the truss's points.
"""

from __future__ import annotations

from statistics import fmean
from typing import Any

from geometry_msgs.msg import Point, Pose, PoseStamped
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from sensor_msgs_py import point_cloud2
from tf_transformations import quaternion_matrix

from pcc_ensemble_ros.msg import Truss, TrussArray

RIPE = 0.7
STAND_OFF = 0.08  # metres


def ripeness(truss: Truss) -> float:
    return fmean([fruit.ripeness for fruit in truss.fruits if not fruit.inferred] or [0])


def stand_off(cut: Pose) -> Pose:
    """Short of the cut along its z axis, so that the tool's last move is a straight line."""
    turn, at = cut.orientation, cut.position
    approach = quaternion_matrix([turn.x, turn.y, turn.z, turn.w])[:3, 2]
    x, y, z = ([at.x, at.y, at.z] - STAND_OFF * approach).tolist()
    return Pose(position=Point(x=x, y=y, z=z), orientation=turn)


class PickRipest(Node):
    def __init__(self) -> None:
        super().__init__("pick_ripest")
        self._chosen: tuple[Any, int] | None = None
        self._cloud = PointCloud2()
        self._cut = self.create_publisher(PoseStamped, "~/cut", 1)
        self._stand_off = self.create_publisher(PoseStamped, "~/stand_off", 1)
        self._points = self.create_publisher(PointCloud2, "~/points", 1)
        self.create_subscription(TrussArray, "pcc_ensemble/trusses", self._choose, 1)
        self.create_subscription(PointCloud2, "pcc_ensemble/completed", self._keep, 1)

    def _choose(self, message: TrussArray) -> None:
        ready = [truss for truss in message.trusses if truss.cut_valid and ripeness(truss) > RIPE]
        if best := max(ready, key=ripeness, default=None):
            self._cut.publish(PoseStamped(header=message.header, pose=best.cut_pose))
            waiting = stand_off(best.cut_pose)
            self._stand_off.publish(PoseStamped(header=message.header, pose=waiting))
            self._chosen = message.header, best.id
            self._keep(self._cloud)

    def _keep(self, cloud: PointCloud2) -> None:
        """The two messages of one frame share a header, and may come in either order."""
        self._cloud = cloud
        if self._chosen and self._chosen[0] == cloud.header:
            points = point_cloud2.read_points(cloud)
            own = points[points["truss_id"] == self._chosen[1]]
            self._points.publish(point_cloud2.create_cloud(cloud.header, cloud.fields, own))
