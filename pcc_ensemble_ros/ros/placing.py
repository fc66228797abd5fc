"""Holds frames until their transforms have come, as TF usually trails the camera."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

from rclpy.node import Node

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.linking import find_links
from pcc_ensemble_ros.ros.health import Health
from pcc_ensemble_ros.ros.processor import Job
from pcc_ensemble_ros.ros.timers import steady_timer
from pcc_ensemble_ros.ros.transforms import Transforms

_PATIENCE = 1.0  # seconds
_RETRY = 0.005  # seconds
_MOST_WAITING = 16


class Placer:
    def __init__(self, node: Node, health: Health, ready: Callable[[Job], None]) -> None:
        self.transforms = Transforms(node, lazy=True)
        self._health = health
        self._ready = ready
        self._waiting: deque[Job] = deque()
        self._requested: dict[Future[Job], Job] = {}
        self._timer = steady_timer(node, _RETRY, self._retry)
        self._timer.cancel()

    def add(self, job: Job) -> None:
        """A frame of the stream, which a newer one may overtake."""
        self.transforms.notice(job.snapshot.header)
        self._waiting.append(job)
        self._retry()

    def request(self, job: Job) -> Future[Job]:
        """A service's cloud. The future holds the job with its links, or an `InputError`."""
        placed = Future[Job]()
        self._requested[placed] = job
        self._retry()
        return placed

    def clear(self, cause: str) -> None:
        self._waiting.clear()
        while self._requested:
            self._requested.popitem()[0].set_exception(InputError(cause))

    def _linked(self, job: Job) -> Job:
        more_to_come = self.transforms.starting and not _is_late(job)
        links = find_links(job.snapshot, job.settings, self.transforms, more_to_come)
        return job._replace(links=links)

    def _retry(self) -> None:
        self._retry_requests()
        self._retry_stream()
        if self._waiting or self._requested:
            self._timer.reset()
        else:
            self._timer.cancel()

    def _retry_requests(self) -> None:
        for placed, job in list(self._requested.items()):
            last_chance = _is_late(job)
            try:
                placed.set_result(self._linked(job))
            except InputError as error:
                if last_chance:
                    placed.set_exception(error)
            if placed.done():
                del self._requested[placed]

    def _retry_stream(self) -> None:
        """Pass on the newest frame that can be placed, and let those before it go."""
        late = sum(map(_is_late, self._waiting))
        cause = ""
        for index, job in reversed(list(enumerate(self._waiting))):
            try:
                linked = self._linked(job)
            except InputError as error:
                cause = str(error)
                continue
            for _ in range(index + 1):
                self._waiting.popleft()
            self._health.dropped += index
            self._ready(linked)
            return
        for _ in range(max(late, len(self._waiting) - _MOST_WAITING)):
            self._waiting.popleft()
            if self.transforms.starting and not late:
                self._health.dropped += 1
            else:
                self._health.fail(cause)


def _is_late(job: Job) -> bool:
    return time.monotonic() > job.arrived + _PATIENCE
