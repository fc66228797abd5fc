"""Holds frames until their transform has come, as TF usually trails the camera."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable

from rclpy.node import Node

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.ros.health import Health
from pcc_ensemble_ros.ros.processor import Job
from pcc_ensemble_ros.ros.timers import steady_timer
from pcc_ensemble_ros.ros.transforms import Transforms

_PATIENCE, _RETRY = 1.0, 0.005  # seconds
_MOST_WAITING = 16


class Placer:
    def __init__(self, node: Node, health: Health, ready: Callable[[Job], None]) -> None:
        self.transforms, self._health, self._ready = Transforms(node), health, ready
        self._waiting: deque[Job] = deque()
        self._timer = steady_timer(node, _RETRY, self._retry)
        self._timer.cancel()

    def add(self, job: Job) -> None:
        self.transforms.notice(job.snapshot.header)
        self._waiting.append(job)
        self._timer.reset()
        self._retry()

    def clear(self) -> None:
        self._waiting.clear()

    def _retry(self) -> None:
        """Pass on the newest frame that can be placed, and let those before it go."""
        cause = ""
        for index, job in reversed(list(enumerate(self._waiting))):
            try:
                to_target = self.transforms.look_up(job.target_frame, job.snapshot.header)
            except InputError as error:
                cause = str(error)
                continue
            for _ in range(index + 1):
                self._waiting.popleft()
            self._health.dropped += index
            self._ready(job._replace(to_target=to_target))
            break
        late = time.monotonic() - _PATIENCE
        while self._waiting and (
            len(self._waiting) > _MOST_WAITING or self._waiting[0].arrived < late
        ):
            self._waiting.popleft()
            self._health.fail(cause)
        if not self._waiting:
            self._timer.cancel()
