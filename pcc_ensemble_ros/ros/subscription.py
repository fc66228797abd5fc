"""A cloud subscription that follows its publisher's reliability."""

from __future__ import annotations

from collections.abc import Callable

from rclpy.clock import Clock, ClockType
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import PointCloud2

from pcc_ensemble_ros.errors import InputError

_POLL_SECONDS = 0.5


class CloudSubscription:
    """Best effort loses most large clouds, and reliable never hears a best-effort camera."""

    def __init__(self, node: Node, topic: str, callback: Callable[[PointCloud2], None]) -> None:
        self._node, self._topic, self._callback = node, topic, callback
        try:
            self._subscription = self._subscribe(ReliabilityPolicy.RELIABLE)
        except InvalidTopicNameException as error:
            raise InputError(f"'input_topic' is not a valid topic name: {topic!r}") from error
        # A steady clock keeps polling while simulated time stands still.
        node.create_timer(
            _POLL_SECONDS, self._follow, clock=Clock(clock_type=ClockType.STEADY_TIME)
        )

    @property
    def topic(self) -> str:
        return self._subscription.topic_name

    def _subscribe(self, reliability: ReliabilityPolicy) -> Subscription:
        qos = QoSProfile(depth=1, reliability=reliability)
        return self._node.create_subscription(PointCloud2, self._topic, self._callback, qos)

    def _follow(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        offered = {publisher.qos_profile.reliability for publisher in publishers}
        best_effort = ReliabilityPolicy.BEST_EFFORT
        wanted = best_effort if best_effort in offered else ReliabilityPolicy.RELIABLE
        if offered and wanted != self._subscription.qos_profile.reliability:
            self._node.destroy_subscription(self._subscription)
            self._subscription = self._subscribe(wanted)
