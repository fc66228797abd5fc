"""The subscriptions of one camera, as a stream of snapshots."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from rclpy.node import Node

from pcc_ensemble_ros.io.snapshots import KINDS, Gatherer, Snapshot
from pcc_ensemble_ros.ros.subscription import SILENCE, FollowingSubscription


class Inputs:
    def __init__(
        self,
        node: Node,
        topics: dict[str, str],
        max_skew: float,
        callback: Callable[[Snapshot], None],
    ) -> None:
        self._gatherer, self._callback, self._gathered = (
            Gatherer(topics, max_skew),
            callback,
            time.monotonic(),
        )
        self._subscriptions: dict[str, FollowingSubscription] = {}
        self._has_info = False
        with ExitStack() as opened:
            for role, topic in topics.items():
                subscription = FollowingSubscription(
                    node, KINDS[role], topic, partial(self._receive, role)
                )
                opened.callback(subscription.close)
                self._subscriptions[role] = subscription
            self.close = opened.pop_all().close

    @property
    def names(self) -> str:
        return ", ".join(subscription.topic for subscription in self._subscriptions.values())

    @property
    def advertised(self) -> bool:
        return all(subscription.advertised for subscription in self._subscriptions.values())

    def _receive(self, role: str, message: Any) -> None:
        self._has_info |= role == "camera_info"
        if snapshot := self._gatherer.add(role, message):
            self._gathered = time.monotonic()
            self._callback(snapshot)

    def silence(self) -> str:
        if time.monotonic() - self._gathered < SILENCE + 0.5:
            return ""
        needed = (
            s
            for role, s in self._subscriptions.items()
            if role != "camera_info" or not self._has_info
        )
        causes = filter(None, (subscription.silence() for subscription in needed))
        return next(causes, f"no input: the stamps on {self.names} differ by more than max_skew")
