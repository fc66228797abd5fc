"""Builds rclpy's messages."""

from __future__ import annotations

import array
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile


def has_own_messages() -> bool:
    """Only a colcon build generates them."""
    return find_spec("pcc_ensemble_ros.msg") is not None


@cache
def message_class(kind: str) -> Any:
    package, *_, name = kind.split("/")
    return getattr(import_module(f"{package}.msg"), name)


def make(kind: str, /, **fields: Any) -> Any:
    if isinstance(data := fields.get("data"), np.ndarray):
        fields["data"] = array.array("B")  # any other type is checked byte by byte
        fields["data"].frombytes(data.data)
    if isinstance(radii := fields.get("radii"), np.ndarray):
        fields["radii"] = radii.tolist()
    return message_class(kind)(**fields)


def static_tf_publisher(node: Node) -> Publisher:
    """Unlike tf2_ros's broadcaster, it lets a frame be placed a second time."""
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    return node.create_publisher(message_class("tf2_msgs/TFMessage"), "/tf_static", latched)
