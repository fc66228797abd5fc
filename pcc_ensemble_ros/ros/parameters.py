"""A node's ROS parameters, declared from and read into a settings dataclass."""

from __future__ import annotations

from array import array
from functools import reduce
from typing import TypeVar

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from pcc_ensemble_ros.schema import build, leaves

T = TypeVar("T")
_OWNED_BY_ROS = "use_sim_time", "start_type_description_service", "qos_overrides."


def declare_settings(node: Node, cls: type[T]) -> T:
    """The node must declare its overrides automatically, so that a misspelt one is seen."""
    given = {
        name: parameter.value
        for name, parameter in node.get_parameters_by_prefix("").items()
        if not name.startswith(_OWNED_BY_ROS)
    }
    settings = build(cls, {k: list(v) if isinstance(v, array) else v for k, v in given.items()})
    for name, _, item in leaves(cls):
        if name in given:
            node.undeclare_parameter(name)
        value = reduce(getattr, name.split("."), settings)
        descriptor = ParameterDescriptor(description=item.metadata["doc"], read_only=True)
        value_for_ros = list(value) if isinstance(value, tuple) else value
        node.declare_parameter(name, value_for_ros, descriptor, ignore_override=True)
    return settings
