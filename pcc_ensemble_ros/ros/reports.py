"""The form of our nodes' reports on /diagnostics."""

from __future__ import annotations

from collections.abc import Mapping

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

TOPIC = "/diagnostics"
PERIOD = 1.0  # seconds
INPUTS_FOUND = "inputs found"  # a figure: whether every topic that it needs has a publisher


class Reporter:
    def __init__(self, node: Node, subject: str) -> None:
        self._node = node
        self._name = f"{node.get_fully_qualified_name()}: {subject}"
        self._publisher = node.create_publisher(DiagnosticArray, TOPIC, 10)

    def publish(self, level: bytes, text: str, figures: Mapping[str, object]) -> None:
        status = DiagnosticStatus(
            level=level,
            name=self._name,
            message=text,
            hardware_id=str(figures.get("device", "")),
            values=[KeyValue(key=key, value=str(value)) for key, value in figures.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)


def sender(status: DiagnosticStatus) -> str:
    return status.name.partition(":")[0]


def inputs_found(status: DiagnosticStatus) -> bool | None:
    """None while the node is not listening."""
    answers = (figure.value == str(True) for figure in status.values if figure.key == INPUTS_FOUND)
    return next(answers, None)
