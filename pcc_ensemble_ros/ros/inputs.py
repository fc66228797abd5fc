"""The subscriptions of one camera, as a stream of snapshots."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from rclpy.node import Node

from pcc_ensemble_ros.io.pairing import Gatherer
from pcc_ensemble_ros.io.snapshots import INFO_ROLES, KINDS, Snapshot
from pcc_ensemble_ros.ros.subscription import SILENCE, FollowingSubscription
from pcc_ensemble_ros.ros.timers import steady_timer

_RECHECK = 0.25  # seconds; a lone frame is paired once nothing better has followed it


class Inputs:
    def __init__(
        self,
        node: Node,
        topics: dict[str, str],
        max_skew: float,
        callback: Callable[[Snapshot], None],
    ) -> None:
        self._gatherer = Gatherer(topics, max_skew)
        self._callback = callback
        self._gathered = time.monotonic()
        self._subscriptions: dict[str, FollowingSubscription] = {}
        self._infos_heard: set[str] = set()
        with ExitStack() as opened:
            for role, topic in topics.items():
                subscription = FollowingSubscription(
                    node, KINDS[role], topic, partial(self._receive, role)
                )
                opened.callback(subscription.close)
                self._subscriptions[role] = subscription
            opened.callback(node.destroy_timer, steady_timer(node, _RECHECK, self._recheck))
            self.close = opened.pop_all().close

    @property
    def names(self) -> str:
        return ", ".join(subscription.topic for subscription in self._subscriptions.values())

    @property
    def advertised(self) -> bool:
        return all(subscription.advertised for subscription in self._subscriptions.values())

    def _receive(self, role: str, message: Any) -> None:
        if role in INFO_ROLES:
            self._infos_heard.add(role)
        self._pass_on(self._gatherer.add(role, message, time.monotonic_ns()))

    def _recheck(self) -> None:
        self._pass_on(self._gatherer.due(time.monotonic_ns()))

    def _pass_on(self, snapshots: list[Snapshot]) -> None:
        for snapshot in snapshots:
            self._gathered = time.monotonic()
            self._callback(snapshot)

    def silence(self) -> str:
        if time.monotonic() - self._gathered < SILENCE + 0.5:
            return ""
        needed = (s for role, s in self._subscriptions.items() if role not in self._infos_heard)
        causes = filter(None, (subscription.silence() for subscription in needed))
        return next(causes, f"no input: {self.names} do not pair; {self._gatherer.why_unpaired()}")
