"""A request for a frame that was taken after it, and not merely delivered after it."""

from __future__ import annotations

from rclpy.node import Node

from pcc_ensemble_ros.io.headers import nanoseconds
from pcc_ensemble_ros.io.snapshots import INFO_ROLES, Snapshot

# Nanoseconds by which a stamp may be ahead of the node's clock on arrival.
_CLOCK_ERROR = 5_000_000
_CLOCK_TICK = 500_000_000  # simulated time comes in steps, which may trail the camera
_SAME_CLOCK = "give the camera and the node one clock: synchronise them, or set use_sim_time alike"


class NextFrame:
    def __init__(self, node: Node, newest_stamp: int) -> None:
        """`newest_stamp` is that of the last frame so far, in nanoseconds."""
        self._clock = node.get_clock()
        self._simulated = node.get_parameter("use_sim_time").value
        self._asked = self._clock.now().nanoseconds
        self._tolerance = _CLOCK_TICK if self._simulated else _CLOCK_ERROR
        self._after = self._asked
        if newest_stamp <= self._asked + self._tolerance:
            self._after = max(self._asked, newest_stamp)
        self.objection = ""  # to the last frame that came

    def accepts(self, snapshot: Snapshot) -> bool:
        now = self._clock.now().nanoseconds
        if now < self._asked:  # a bag looped, or a simulation was reset
            self._asked = self._after = now
        parts = [m for role, m in snapshot.messages.items() if role not in INFO_ROLES]
        self.objection = self._object_to(min(nanoseconds(part.header) for part in parts), now)
        return not self.objection

    def _object_to(self, stamp: int, now: int) -> str:
        if not stamp:
            return (
                "The camera's stamps are zero, so no frame is known to be taken after the "
                "request; stamp them, or use complete_cloud"
            )
        if not now:
            return "use_sim_time is set, but no /clock has come to tell when the request was made"
        if stamp > now + self._tolerance:
            ahead = (stamp - now) / 1e9
            return f"The camera's stamps are {ahead:.3f} s ahead of the node's clock; {_SAME_CLOCK}"
        if stamp <= self._after:
            return (
                f"The last frame was stamped {(self._after - stamp) / 1e9:.3f} s before the "
                f"request; if the camera is not that slow, {_SAME_CLOCK}"
            )
        return ""
