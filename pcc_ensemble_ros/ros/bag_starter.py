"""Starts a paused `ros2 bag play` once its listeners have found it, and exits.

What a player publishes before then is lost, and a short bag may be lost whole.
"""

from __future__ import annotations

import time
from dataclasses import dataclass

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.task import Future
from rosbag2_interfaces.srv import Resume

from pcc_ensemble_ros.ros import reports
from pcc_ensemble_ros.ros.parameters import declare_settings
from pcc_ensemble_ros.schema import setting

# Once a listener has found the player, it adopts its reliability and the player matches it too.
_SECONDS_TO_MATCH = 0.9
_SECONDS_TO_GIVE_UP = 10.0  # a topic that has not been found by then is not in the bag


@dataclass(frozen=True)
class StarterSettings:
    score: bool = setting(True, "Wait for the scoring node too.")
    rviz: bool = setting(False, "Wait for RViz too.")


class BagStarter(Node):
    def __init__(self) -> None:
        super().__init__("bag_starter", automatically_declare_parameters_from_overrides=True)
        self._settings = declare_settings(self, StarterSettings)
        listeners = ["pcc_ensemble", "scorer"] if self._settings.score else ["pcc_ensemble"]
        self._awaited = {self.resolve_topic_name(name) for name in listeners}
        self._first_said: dict[tuple[str, bool], float] = {}  # when, by sender and answer
        self._player = self.create_client(Resume, "/rosbag2_player/resume")
        self.create_subscription(DiagnosticArray, reports.TOPIC, self._hear, 10)

    def _hear(self, report: DiagnosticArray) -> None:
        if not self._player.service_is_ready():
            return
        for status in report.status:
            sender = reports.sender(status)
            found = reports.inputs_found(status)
            if sender not in self._awaited or found is None:
                continue
            now = time.monotonic()
            lasted = now - self._first_said.setdefault((sender, found), now)
            if lasted > (_SECONDS_TO_MATCH if found else _SECONDS_TO_GIVE_UP):
                self._awaited.remove(sender)
                if not found:
                    self.get_logger().warning(f"playing, though {sender} says: {status.message}")
        viewer_ready = not self._settings.rviz or self.count_subscribers("pcc_ensemble/scene")
        if not self._awaited and viewer_ready:
            # Asked again with each report until it answers, which does no harm.
            self._player.call_async(Resume.Request()).add_done_callback(_exit)


def _exit(_: Future) -> None:
    raise SystemExit(0)
