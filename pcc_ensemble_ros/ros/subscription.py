"""A subscription that follows its publisher's reliability, and can say why it hears nothing."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.ros.dds import LARGE_CLOUDS_PROFILE, profile_variable
from pcc_ensemble_ros.ros.messages import message_class
from pcc_ensemble_ros.ros.timers import steady_timer

SILENCE = 3.0  # seconds
_POLL_SECONDS = 0.5
_COMPRESSED = "/compressed", "/compressedDepth"


class FollowingSubscription:
    """Best effort loses most large clouds, and reliable never hears a best-effort camera.

    Given a plain and a compressed message type, it takes the one that its publisher has.
    """

    def __init__(
        self,
        node: Node,
        kinds: str | tuple[str, ...],
        topic: str,
        callback: Callable[[Any], None],
        depth: int = 1,
    ) -> None:
        self._node, self._topic, self._callback = node, topic, callback
        self._kinds = (kinds,) if isinstance(kinds, str) else kinds
        # With no publisher the name is the best guide, and a topic of two types cannot be recorded.
        self._kind = self._kinds[-1 if topic.endswith(_COMPRESSED) else 0]
        self._depth, self._heard = depth, time.monotonic()
        try:
            self._subscription = self._subscribe(ReliabilityPolicy.RELIABLE)
        except (InvalidTopicNameException, RuntimeError) as error:
            raise InputError(f"{topic!r} is not a valid topic name for a {self._kind}") from error
        self._timer = steady_timer(node, _POLL_SECONDS, self._follow)

    @property
    def topic(self) -> str:
        return self._subscription.topic_name

    @property
    def advertised(self) -> bool:
        return bool(self._node.count_publishers(self.topic))

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._node.destroy_subscription(self._subscription)

    def _subscribe(self, reliability: ReliabilityPolicy) -> Subscription:
        qos = QoSProfile(depth=self._depth, reliability=reliability)
        return self._node.create_subscription(
            message_class(self._kind), self._topic, self._receive, qos
        )

    def _receive(self, message: Any) -> None:
        self._heard = time.monotonic()
        self._callback(message)

    def _follow(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        offered = {publisher.qos_profile.reliability for publisher in publishers}
        best_effort = ReliabilityPolicy.BEST_EFFORT
        wanted = best_effort if best_effort in offered else ReliabilityPolicy.RELIABLE
        kind = next((p.topic_type for p in publishers if p.topic_type in self._kinds), self._kind)
        if offered and (kind, wanted) != (self._kind, self._subscription.qos_profile.reliability):
            self._kind = kind
            self._node.destroy_subscription(self._subscription)
            self._subscription = self._subscribe(wanted)

    def silence(self) -> str:
        """Why nothing has come for a while, or nothing if something has."""
        if (quiet := time.monotonic() - self._heard) < SILENCE:
            return ""
        publishers, own = (
            self._node.get_publishers_info_by_topic(self.topic),
            self._subscription.qos_profile,
        )
        start = f"no input on {self.topic}"
        if not publishers:
            others = [
                name
                for name, kinds in self._node.get_topic_names_and_types()
                if set(self._kinds) & set(kinds)
                and self._node.count_publishers(name)
                and not name.startswith(self._node.resolve_topic_name("~") + "/")
            ]
            return f"{start}: it has no publisher" + (
                f"; these do: {', '.join(others)}" if others else ""
            )
        if publishers[0].topic_type not in self._kinds:
            return f"{start}: it carries {publishers[0].topic_type}, not {self._kind}"
        if own.reliability == ReliabilityPolicy.BEST_EFFORT:
            return (
                f"{start}: its QoS is best effort, which loses large messages; start the camera "
                f"with {profile_variable()}={LARGE_CLOUDS_PROFILE}"
            )
        return f"{start} for {quiet:.0f} s, though {publishers[0].node_name} advertises it"
