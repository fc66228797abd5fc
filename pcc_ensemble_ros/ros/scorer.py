"""Scores a running node against the truth that a simulated bag plays."""

from __future__ import annotations

import json
import os
import time
from collections import Counter, deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.evaluation.live_frames import LiveFrames
from pcc_ensemble_ros.evaluation.scores import Scorer
from pcc_ensemble_ros.evaluation.truth import LabelledFrame
from pcc_ensemble_ros.evaluation.truth_messages import TRUTH_TOPICS, read_truth
from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.io.pointcloud2 import decode
from pcc_ensemble_ros.io.snapshots import CLOUD
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.mapping.moving import moved
from pcc_ensemble_ros.messages.outputs import TRUSS_ARRAY
from pcc_ensemble_ros.messages.reading import read_result
from pcc_ensemble_ros.ros import reports
from pcc_ensemble_ros.ros.parameters import declare_settings
from pcc_ensemble_ros.ros.subscription import FollowingSubscription
from pcc_ensemble_ros.ros.timers import steady_timer
from pcc_ensemble_ros.ros.transforms import Transforms
from pcc_ensemble_ros.schema import setting
from pcc_ensemble_ros.settings import NodeSettings

_QUEUE_DEPTH = 16
# Scoring a frame takes longer than completing it, and the node drops what it has no time for.
# So frames are held until the input pauses, or until there are too many.
_PAUSE = 0.3  # seconds
_MOST_HELD = 32
_MOST_UNSCORED = 32  # of those that were let go
_NICENESS = 10


@dataclass(frozen=True)
class ScorerSettings:
    input_topic: str = setting(NodeSettings.input_topic, "The camera's PointCloud2.")
    target_frame: str = setting("", "The node's own, if it has one.")
    output: str = setting("", "A JSON file for the scores, rewritten after each frame.")


class ScorerNode(Node):
    def __init__(self) -> None:
        super().__init__("scorer", automatically_declare_parameters_from_overrides=True)
        self._settings = settings = declare_settings(self, ScorerSettings)
        topics = {
            "cloud": (CLOUD, settings.input_topic),
            "truth": (TRUSS_ARRAY, TRUTH_TOPICS["truth"]),
            "surfaces": (CLOUD, TRUTH_TOPICS["surfaces"]),
            "trusses": (TRUSS_ARRAY, "pcc_ensemble/trusses"),
            "completed": (CLOUD, "pcc_ensemble/completed"),
        }
        self._frames = LiveFrames()
        self._scorer = Scorer()
        self._heard: Counter[str] = Counter()
        self._scored = 0
        self._fault = ""
        # On the executor's thread, scoring would hold up the clouds and transforms that follow.
        self._thread = ThreadPoolExecutor(1, "scoring", partial(os.nice, _NICENESS))
        self._held: deque[tuple[dict[str, Any], Transform]] = deque()
        self._unscored: deque[Future[None]] = deque()
        self._last_cloud = 0.0  # on the monotonic clock
        self._transforms = Transforms(self) if settings.target_frame else None
        self._subscriptions_by_role = {
            role: FollowingSubscription(
                self, kind, topic, partial(self._receive, role), _QUEUE_DEPTH
            )
            for role, (kind, topic) in topics.items()
        }
        self._reporter = reports.Reporter(self, "scores")
        steady_timer(self, reports.PERIOD, self._report)
        steady_timer(self, _PAUSE / 2, self._catch_up)

    @property
    def _played(self) -> int:
        """Truth is small, so it comes even where a cloud is lost."""
        return max(self._heard["cloud"], self._heard["truth"])

    def _tally(self) -> str:
        return f"scored {self._scored} of {self._played} frames played"

    def _report(self) -> None:
        missing = [s.topic for s in self._subscriptions_by_role.values() if not s.advertised]
        level = DiagnosticStatus.WARN if missing else DiagnosticStatus.OK
        text = f"nothing publishes {', '.join(missing)}" if missing else self._tally()
        self._reporter.publish(level, text, {reports.INPUTS_FOUND: not missing})

    def _receive(self, role: str, message: Any) -> None:
        self._heard[role] += 1
        if role == "cloud":
            self._last_cloud = time.monotonic()
            if self._transforms:
                self._transforms.notice(message.header)
        frame = self._frames.add(role, message)
        if frame is None:
            return
        try:
            to_cloud = self._to_cloud(frame["trusses"].header, frame["cloud"].header.frame_id)
        except InputError as error:
            self._fault = str(error)
        else:
            self._held.append((frame, to_cloud))
            self._let_go(keep=_MOST_HELD)

    def _catch_up(self) -> None:
        if time.monotonic() - self._last_cloud > _PAUSE:
            self._let_go()

    def _let_go(self, keep: int = 0) -> None:
        """Hand all but the newest held frames to the scoring thread, unless it is far behind."""
        while self._unscored and self._unscored[0].done():
            self._unscored.popleft().result()
        while len(self._held) > keep:
            held = self._held.popleft()
            if len(self._unscored) < _MOST_UNSCORED:
                self._unscored.append(self._thread.submit(self._score, *held))

    def _to_cloud(self, results_header: Any, cloud_frame: str) -> Transform:
        if results_header.frame_id == cloud_frame:
            return Transform.identity()
        if not self._transforms:
            raise InputError(f"set target_frame to the node's, {results_header.frame_id}")
        return self._transforms.look_up(cloud_frame, results_header)

    def _score(self, frame: dict[str, Any], to_cloud: Transform) -> None:
        result = moved(read_result(frame["trusses"], frame["completed"]), to_cloud)
        truth = read_truth(frame["truth"], frame["surfaces"])
        self._scorer.add(LabelledFrame("", decode(frame["cloud"]), truth), result)
        self._scored += 1
        if self._settings.output:
            with replacing(Path(self._settings.output)) as scratch:
                scratch.write_text(self._summary())

    def _summary(self) -> str:
        counts = {"frames": self._scored, "frames_played": self._played}
        return json.dumps(counts | self._scorer.summary())

    def _why_none(self) -> str:
        for role, subscription in self._subscriptions_by_role.items():
            if not self._heard[role]:
                hint = "; for a bag without truth, pass score:=false" * (role in TRUTH_TOPICS)
                return f"nothing came on {subscription.topic}{hint}"
        return self._fault or "no result had the stamp of a cloud and its truth"

    def destroy_node(self) -> None:
        """Raises `InputError` if no frame was scored, so that the process fails."""
        self._let_go()
        self._thread.shutdown()
        failure = "" if self._scored else f"{self._tally()}: {self._why_none()}"
        super().destroy_node()
        if failure:
            raise InputError(failure)
        print(f"{self._tally()}\n{self._summary()}", flush=True)
