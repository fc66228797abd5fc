"""A node's ROS parameters, declared from and read into a settings dataclass."""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Collection, Iterable
from dataclasses import Field
from functools import reduce
from typing import Any, Literal, TypeVar, get_args, get_origin

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.schema import build, leaves

T = TypeVar("T")
_OWNED_BY_ROS = "use_sim_time", "start_type_description_service", "qos_overrides."


def _values(parameters: Iterable[Parameter]) -> dict[str, Any]:
    ours = (parameter for parameter in parameters if not parameter.name.startswith(_OWNED_BY_ROS))
    return {p.name: list(p.value) if isinstance(p.value, array) else p.value for p in ours}


def _flattened(settings: Any) -> dict[str, Any]:
    return {name: reduce(getattr, name.split("."), settings) for name, *_ in leaves(type(settings))}


def _constraints(kind: Any, item: Field[Any]) -> str:
    if get_origin(kind) is Literal:
        return f"One of: {', '.join(get_args(kind))}."
    limits = zip(("At least", "At most"), item.metadata["range"], strict=True)
    return " ".join(f"{words} {limit:g}." for words, limit in limits if math.isfinite(limit))


def declare_settings(node: Node, cls: type[T], fixed: Collection[str] | None = None) -> T:
    """The node must declare its overrides automatically, so that a misspelt one is seen.

    Only the names in `fixed` are read-only; with none given, all are.
    """
    given = _values(node.get_parameters_by_prefix("").values())
    settings = build(cls, given)
    values = _flattened(settings)
    for name, kind, item in leaves(cls):
        if name in given:
            node.undeclare_parameter(name)
        descriptor = ParameterDescriptor(
            description=item.metadata["doc"],
            additional_constraints=_constraints(kind, item),
            read_only=fixed is None or name in fixed,
        )
        value = list(values[name]) if isinstance(values[name], tuple) else values[name]
        node.declare_parameter(name, value, descriptor, ignore_override=True)
    return settings


def follow_settings(node: Node, settings: T, apply: Callable[[T], None]) -> None:
    """Call `apply` with each valid change. It refuses one by raising `InputError`."""

    def on_set(parameters: list[Parameter]) -> SetParametersResult:
        nonlocal settings
        try:
            changed = build(type(settings), _flattened(settings) | _values(parameters))
            apply(changed)
        except (InputError, OSError) as error:
            node.get_logger().error(f"refused a change of parameters: {error}")
            return SetParametersResult(successful=False, reason=str(error))
        settings = changed
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set)
