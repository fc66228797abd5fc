"""Gathers the messages that a camera sends for one moment, and makes one cloud of them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.images import decode_camera, decode_colour, decode_depth, decode_mask
from pcc_ensemble_ros.io.pointcloud2 import decode
from pcc_ensemble_ros.settings import StreamSettings

CLOUD, IMAGE, CAMERA_INFO = (f"sensor_msgs/msg/{n}" for n in ("PointCloud2", "Image", "CameraInfo"))
KINDS = {"cloud": CLOUD, "depth": IMAGE, "colour": IMAGE, "mask": IMAGE, "camera_info": CAMERA_INFO}
_WAITING = 16  # messages of each role: half a second at 30 Hz, for a detector's mask to come


def seconds(header: Any) -> float:
    return float(header.stamp.sec + header.stamp.nanosec * 1e-9)


def input_topics(settings: StreamSettings, cloud_topic: str) -> dict[str, str]:
    """By role. The first is the one whose header the results take."""
    topics = {"depth": settings.depth_topic} if settings.depth_topic else {"cloud": cloud_topic}
    others = {
        role: getattr(settings, f"{role}_topic") for role in ("colour", "mask", "camera_info")
    }
    return topics | {role: topic for role, topic in others.items() if topic}


@dataclass(frozen=True)
class Snapshot:
    messages: dict[str, Any]  # by role

    @property
    def header(self) -> Any:
        return next(iter(self.messages.values())).header

    def cloud(self) -> Cloud:
        found = self.messages
        mask = decode_mask(found["mask"]) if "mask" in found else None
        camera = decode_camera(found["camera_info"]) if "camera_info" in found else None
        if "depth" in found:
            assert camera
            colour = decode_colour(found["colour"]) if "colour" in found else None
            return camera.cloud(decode_depth(found["depth"]), colour, mask)
        message = found["cloud"]
        if mask is None or mask.shape == (message.height, message.width):
            return decode(message, mask)
        if camera is None:
            raise InputError(
                f"the mask is {mask.shape[1]}x{mask.shape[0]} and the cloud "
                f"{message.width}x{message.height}; set camera_info_topic to the mask's camera"
            )
        cloud = decode(message)
        return replace(cloud, labels=_look_up(mask, camera, cloud.points))


def _look_up(mask: np.ndarray, camera: Camera, points: np.ndarray) -> np.ndarray:
    camera.expect(mask, "mask")
    x, y, z = points.T
    depth = np.maximum(z, 1e-6)
    columns = np.rint(x / depth * camera.fx + camera.cx).clip(-1, camera.width).astype(int)
    rows = np.rint(y / depth * camera.fy + camera.cy).clip(-1, camera.height).astype(int)
    return np.pad(mask, 1)[rows + 1, columns + 1]


class Gatherer:
    """Matches messages by their stamps. Camera info is not matched: the latest holds."""

    def __init__(self, roles: Iterable[str], max_skew: float) -> None:
        self._roles, self._max_skew = list(roles), max_skew
        self._waiting: dict[str, deque[Any]] = {
            role: deque(maxlen=_WAITING) for role in self._roles
        }

    def add(self, role: str, message: Any) -> Snapshot | None:
        """The snapshot that this message completes, if any."""
        self._waiting[role].append(message)
        leads = self._waiting[self._roles[0]]
        for index in reversed(range(len(leads))):
            found = {role: self._partner(role, leads[index]) for role in self._roles[1:]}
            if all(partner is not None for partner in found.values()):
                snapshot = Snapshot({self._roles[0]: leads[index], **found})
                for _ in range(index + 1):
                    leads.popleft()
                return snapshot
        return None

    def _partner(self, role: str, lead: Any) -> Any:
        def skew(message: Any) -> float:
            return (
                0 if role == "camera_info" else abs(seconds(message.header) - seconds(lead.header))
            )

        nearest = min(reversed(self._waiting[role]), key=skew, default=None)
        return nearest if nearest is not None and skew(nearest) <= self._max_skew else None
