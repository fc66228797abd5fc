"""Waits for one whole result from a running node, prints it and saves its picture."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import PointCloud2

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.evaluation.picture import Pair, before_and_after
from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.io.pointcloud2 import decode
from pcc_ensemble_ros.messages.reading import read_result
from pcc_ensemble_ros.msg import TrussArray
from pcc_ensemble_ros.ros.parameters import declare_settings
from pcc_ensemble_ros.schema import setting
from pcc_ensemble_ros.settings import NodeSettings

_FRAMES_KEPT = 30


@dataclass(frozen=True)
class ListenerSettings:
    picture: str = setting("demo.png", "Where to save the picture.")
    timeout: float = setting(180.0, "Seconds to wait for a result.", low=1)


def _print_trusses(message: Any) -> None:
    print(f"{len(message.trusses)} trusses in {message.header.frame_id}")
    for truss in message.trusses:
        cut = "cut point found" if truss.cut_valid else "no safe cut point"
        print(f"truss {truss.id}: {len(truss.fruits)} fruits, {cut}")
        for fruit in truss.fruits:
            at, sight = (
                fruit.center,
                "inferred" if fruit.inferred else f"{fruit.visible:.0%} visible",
            )
            known = math.isfinite(fruit.uncertainty)
            bound = f" within {fruit.uncertainty * 1e3:.1f} mm" if known else ""
            print(
                f"  {fruit.diameter * 1e3:4.1f} mm at ({at.x:+.3f}, {at.y:+.3f}, {at.z:.3f}) m"
                f"{bound}, ripeness {fruit.ripeness:.2f}, {sight}"
            )


class DemoListener(Node):
    def __init__(self) -> None:
        super().__init__("demo_listener", automatically_declare_parameters_from_overrides=True)
        self._settings = declare_settings(self, ListenerSettings)
        self._frames: defaultdict[tuple[int, int], dict[str, Any]] = defaultdict(dict)
        self._topics = {
            NodeSettings.input_topic: PointCloud2,
            "/pcc_ensemble/crops": PointCloud2,
            "/pcc_ensemble/completed": PointCloud2,
            "/pcc_ensemble/trusses": TrussArray,
        }
        for topic, kind in self._topics.items():
            self.create_subscription(kind, topic, partial(self._receive, topic), 5)
        self.create_timer(self._settings.timeout, self._give_up)

    def _give_up(self) -> None:
        raise InputError(f"no result came from /pcc_ensemble in {self._settings.timeout:.0f} s")

    def _receive(self, topic: str, message: Any) -> None:
        frame = self._frames[message.header.stamp.sec, message.header.stamp.nanosec]
        frame[topic] = message
        if len(self._frames) > _FRAMES_KEPT:
            del self._frames[min(self._frames)]
        if len(frame) < len(self._topics):
            return
        scene, crops, completed, trusses = (frame[name] for name in self._topics)
        _print_trusses(trusses)
        found = read_result(trusses, completed, crops).trusses
        pairs = [Pair(truss.crop, truss.cloud, truss.observed) for truss in found]
        with replacing(Path(self._settings.picture)) as scratch:
            before_and_after(decode(scene), pairs).save(scratch)
        print(f"saved {self._settings.picture}")
        raise SystemExit(0)
