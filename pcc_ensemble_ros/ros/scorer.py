"""Scores a running node against the truth that a simulated bag plays."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rclpy.node import Node

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.evaluation.scores import Scorer
from pcc_ensemble_ros.evaluation.truth import LabelledFrame
from pcc_ensemble_ros.evaluation.truth_messages import TRUTH_TOPICS, read_truth
from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.io.pairing import Gatherer
from pcc_ensemble_ros.io.pointcloud2 import decode
from pcc_ensemble_ros.io.snapshots import CLOUD
from pcc_ensemble_ros.mapping.moving import moved
from pcc_ensemble_ros.messages.outputs import TRUSS_ARRAY
from pcc_ensemble_ros.messages.reading import read_result
from pcc_ensemble_ros.ros.parameters import declare_settings
from pcc_ensemble_ros.ros.subscription import FollowingSubscription
from pcc_ensemble_ros.ros.transforms import Transforms
from pcc_ensemble_ros.schema import setting
from pcc_ensemble_ros.settings import NodeSettings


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
            "trusses": (TRUSS_ARRAY, "pcc_ensemble/trusses"),
            "completed": (CLOUD, "pcc_ensemble/completed"),
            "cloud": (CLOUD, settings.input_topic),
            "truth": (TRUSS_ARRAY, TRUTH_TOPICS["truth"]),
            "surfaces": (CLOUD, TRUTH_TOPICS["surfaces"]),
        }
        self._gatherer, self._scorer, self._frames = Gatherer(topics, 0), Scorer(), 0
        self._transforms = Transforms(self) if settings.target_frame else None
        for role, (kind, topic) in topics.items():
            FollowingSubscription(self, kind, topic, partial(self._receive, role), depth=5)

    def _receive(self, role: str, message: Any) -> None:
        if role == "cloud" and self._transforms:
            self._transforms.notice(message.header)
        for snapshot in self._gatherer.add(role, message):
            try:
                self._score(**snapshot.messages)
            except InputError as error:
                self.get_logger().error(f"a frame was not scored: {error}")

    def _score(self, trusses: Any, completed: Any, cloud: Any, truth: Any, surfaces: Any) -> None:
        result = read_result(trusses, completed)
        if self._transforms:
            result = moved(result, self._transforms.look_up(cloud.header.frame_id, trusses.header))
        elif trusses.header.frame_id != cloud.header.frame_id:
            raise InputError(f"set target_frame to the node's, {trusses.header.frame_id}")
        self._scorer.add(LabelledFrame("", decode(cloud), read_truth(truth, surfaces)), result)
        self._frames += 1
        if self._settings.output:
            with replacing(Path(self._settings.output)) as scratch:
                scratch.write_text(self._summary())

    def _summary(self) -> str:
        return json.dumps({"frames": self._frames, **self._scorer.summary()})

    def destroy_node(self) -> None:
        print(
            self._summary() if self._frames else "no frame had both a result and its truth",
            flush=True,
        )
        super().destroy_node()
