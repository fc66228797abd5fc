"""tf2, asked without ever waiting. It is imported, and /tf is heard, only once it is needed."""

from __future__ import annotations

import math
import re
import time
from importlib.util import find_spec
from typing import Any

from rclpy.node import Node
from rclpy.time import Time

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.headers import frame_of, seconds
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.mapping.tracking import BACK_IN_TIME

_DISCOVERY = 1.0  # seconds for a new listener to hear from the publishers
_LINK = re.compile(r"Frame (.+) exists with parent (.+)\.")


class Transforms:
    def __init__(self, node: Node, lazy: bool = False) -> None:
        self._node = node
        self._installed = find_spec("tf2_ros") is not None
        self._buffer: Any = None
        self._listening_since = math.inf
        self._latest = -math.inf
        if not lazy:
            self.listen()

    def listen(self) -> None:
        if self._buffer is not None:
            return
        try:
            import tf2_ros  # noqa: PLC0415 - the node runs without it until frames differ
        except ImportError as error:
            self._installed = False
            raise InputError(
                f"target_frame, camera_frame and inputs in several frames need tf2_ros: {error}"
            ) from error
        self._fault = tf2_ros.TransformException
        self._buffer = tf2_ros.Buffer()
        self._listener = tf2_ros.TransformListener(self._buffer, self._node)
        self._listening_since = time.monotonic()

    @property
    def starting(self) -> bool:
        """Whether frames that it does not know may only be on their way."""
        return self._installed and time.monotonic() < self._listening_since + _DISCOVERY

    def notice(self, header: Any) -> None:
        """After a bag loops, tf2 refuses the new transforms as old until it is cleared."""
        stamp = seconds(header)
        if self._buffer is not None and 0 < stamp < self._latest - BACK_IN_TIME:
            self._buffer.clear()
        self._latest = stamp or self._latest

    def parents(self) -> dict[str, str]:
        if not self._installed:
            return {}
        self.listen()
        # Parsing all_frames_as_yaml would take longer than a frame.
        return dict(_LINK.findall(self._buffer.all_frames_as_string()))

    def between(self, target: str, source: str, stamp: Any) -> Transform:
        self.listen()
        try:
            found = self._buffer.lookup_transform_core(target, source, Time.from_msg(stamp))
        except self._fault as error:
            raise InputError(f"no transform from '{source}' to '{target}': {error}") from error
        return Transform.from_message(found.transform)

    def look_up(self, target: str, header: Any) -> Transform:
        return self.between(target.lstrip("/"), frame_of(header), header.stamp)
