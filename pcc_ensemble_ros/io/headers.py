"""The stamp and frame of a std_msgs/Header, as plain values."""

from __future__ import annotations

from typing import Any


def nanoseconds(header: Any) -> int:
    return int(header.stamp.sec) * 10**9 + int(header.stamp.nanosec)


def seconds(header: Any) -> float:
    return float(header.stamp.sec + header.stamp.nanosec * 1e-9)


def frame_of(header: Any) -> str:
    """Without the leading slash of ROS 1, which tf2 refuses."""
    return str(header.frame_id).lstrip("/")
