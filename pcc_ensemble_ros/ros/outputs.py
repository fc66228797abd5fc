"""The node's publishers."""

from __future__ import annotations

from itertools import product

from rclpy.node import Node
from rclpy.qos import QoSCompatibility, qos_check_compatible
from std_msgs.msg import Header

from pcc_ensemble_ros.cropping.intake import standardised
from pcc_ensemble_ros.messages.outputs import OUTPUTS
from pcc_ensemble_ros.results import Result
from pcc_ensemble_ros.ros.messages import has_own_messages, make, message_class
from pcc_ensemble_ros.ros.processor import Job
from pcc_ensemble_ros.ros.view import View

_DRAWN = "markers", "completed", "crops"


def header_of(job: Job) -> Header:
    given = job.snapshot.header
    return Header(stamp=given.stamp, frame_id=job.settings.target_frame or given.frame_id)


class Outputs:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._view = View(node)
        self._shown: Header | None = None
        self._publishers = {
            name: node.create_publisher(message_class(kind), f"~/{name}", 2)
            for name, (kind, _) in OUTPUTS.items()
            if has_own_messages() or not kind.startswith("pcc_ensemble_ros/")
        }

    def publish(self, header: Header, result: Result, only: tuple[str, ...] = ()) -> None:
        self._shown = header
        for name, publisher in self._publishers.items():
            if publisher.get_subscription_count() and (name in only or not only):
                publisher.publish(OUTPUTS[name][1](make, header, result))

    def show_scene(self, job: Job, result: Result) -> None:
        """Comes after `publish`, so that RViz does not delay the results."""
        if not self._view.watched:
            return
        header = header_of(job)
        scene = standardised(job.snapshot.cloud(job.settings, job.links), job.settings)
        if self._view.show(header, scene, job.links.to_target, result):
            # RViz could not place the first copy, and a camera may take no second frame.
            self.publish(header, result, only=_DRAWN)

    def withdraw(self) -> None:
        """For when no new result is coming, so that RViz does not show an old one as current."""
        if self._shown is not None:
            self.publish(self._shown, Result(), only=_DRAWN)
            self._shown = None

    def mismatch(self) -> str:
        for topic in (publisher.topic_name for publisher in self._publishers.values()):
            for own, listener in product(
                self._node.get_publishers_info_by_topic(topic),
                self._node.get_subscriptions_info_by_topic(topic),
            ):
                verdict, reason = qos_check_compatible(own.qos_profile, listener.qos_profile)
                if verdict == QoSCompatibility.ERROR:
                    cause = reason.replace("ERROR: ", " ").strip("; ")
                    return f"QoS mismatch: {listener.node_name} cannot hear {topic}: {cause}"
        return ""
