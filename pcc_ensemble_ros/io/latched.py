"""The QoS that a bag must record for a topic whose subscribers ask for the last message."""

from __future__ import annotations

from rosbags.interfaces import (
    Qos,
    QosDurability,
    QosHistory,
    QosLiveliness,
    QosReliability,
    QosTime,
)

_UNLIMITED = QosTime(0, 0)
_LATCHED = Qos(
    history=QosHistory.KEEP_LAST,
    depth=1,
    reliability=QosReliability.RELIABLE,
    durability=QosDurability.TRANSIENT_LOCAL,
    deadline=_UNLIMITED,
    lifespan=_UNLIMITED,
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_UNLIMITED,
    avoid_ros_namespace_conventions=False,
)


def offered_qos(topic: str) -> list[Qos]:
    """Without it, tf2 never hears the static transforms that `ros2 bag play` publishes."""
    return [_LATCHED] if topic == "/tf_static" else []
