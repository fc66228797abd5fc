"""Tells a silent camera from a bag or a simulator that is paused or slow."""

from __future__ import annotations

import math
import time

from rclpy.node import Node

from pcc_ensemble_ros.ros.subscription import SILENCE

_CLOCK_GRACE = 4.0  # seconds; a launch that has played its bag ends sooner


class SimulatedTime:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._received = 0
        self._quiet_since = 0.0  # on the node's clock, which reads 0 until /clock is heard
        self._clock_seen = -math.inf  # on the monotonic clock

    def holds_back_frames(self, received: int) -> bool:
        """Whether too little of it has passed to miss a frame. Call it about once a second."""
        if not self._node.get_parameter("use_sim_time").value:
            return False
        if self._node.count_publishers("/clock"):
            self._clock_seen = time.monotonic()
        now = self._node.get_clock().now().nanoseconds * 1e-9
        if received != self._received or not 0 < self._quiet_since <= now:
            self._received = received
            self._quiet_since = now
        has_clock = time.monotonic() - self._clock_seen < _CLOCK_GRACE
        return has_clock and now - self._quiet_since < SILENCE
