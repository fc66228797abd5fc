"""Measures a running node: the time from a cloud's stamp to its outputs, and its memory."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import PointCloud2

from pcc_ensemble_ros.ros.parameters import declare_settings
from pcc_ensemble_ros.ros.trusses import TrussArray
from pcc_ensemble_ros.schema import setting


@dataclass(frozen=True)
class ProbeSettings:
    pid: int = setting(0, "The node's process, for its memory; 0 leaves that out.", low=0)
    frames: int = setting(150, "Results to wait for.", low=1)


class LatencyProbe(Node):
    def __init__(self) -> None:
        super().__init__("latency_probe", automatically_declare_parameters_from_overrides=True)
        self._settings = declare_settings(self, ProbeSettings)
        topics = {"trusses": TrussArray, "completed": PointCloud2}
        self._ages: dict[str, list[float]] = {topic: [] for topic in topics}
        for topic, kind in topics.items():
            self.create_subscription(
                kind, f"/pcc_ensemble/{topic}", partial(self._receive, topic), 5
            )

    def _receive(self, topic: str, message: TrussArray | PointCloud2) -> None:
        age = self.get_clock().now() - Time.from_msg(message.header.stamp)
        self._ages[topic].append(age.nanoseconds / 1e6)
        if min(map(len, self._ages.values())) < self._settings.frames:
            return
        for name, ages in self._ages.items():
            median, worst = np.quantile(ages, [0.5, 0.99])
            print(f"stamp to ~/{name}: median {median:.0f} ms, 99th percentile {worst:.0f} ms")
        if self._settings.pid:
            status = Path(f"/proc/{self._settings.pid}/status").read_text()
            (peak,) = re.findall(r"VmHWM:\s*(\d+)", status)
            print(f"the node's peak memory: {int(peak) / 1024:.0f} MB")
        raise SystemExit(0)
