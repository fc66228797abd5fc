"""Timers that keep running while simulated time stands still."""

from __future__ import annotations

from collections.abc import Callable

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.timer import Timer


def steady_timer(node: Node, seconds: float, callback: Callable[[], None]) -> Timer:
    return node.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))
