"""Measures a running node: the age of its results, how fast it answers, and its memory."""

from __future__ import annotations

import re
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import PointCloud2
from std_srvs.srv import SetBool

from pcc_ensemble_ros.msg import TrussArray
from pcc_ensemble_ros.ros.parameters import declare_settings
from pcc_ensemble_ros.schema import setting


@dataclass(frozen=True)
class ProbeSettings:
    pid: int = setting(0, "The node's process, for its memory; 0 leaves that out.", low=0)
    seconds: float = setting(30.0, "How long to measure.", low=1)
    warm_up: float = setting(5.0, "Seconds after the first result that do not count.", low=0)


class LatencyProbe(Node):
    def __init__(self) -> None:
        super().__init__("latency_probe", automatically_declare_parameters_from_overrides=True)
        self._settings = declare_settings(self, ProbeSettings)
        self._start, self._samples = np.inf, defaultdict[str, list[float]](list)
        for topic, kind in {"trusses": TrussArray, "completed": PointCloud2}.items():
            self.create_subscription(kind, f"pcc_ensemble/{topic}", partial(self._result, topic), 5)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._diagnostics, 5)
        self._pause = self.create_client(SetBool, "pcc_ensemble/pause")
        self.create_timer(0.23, self._tick)  # out of step with any camera

    def _note(self, name: str, value: float) -> None:
        if time.monotonic() > self._start:
            self._samples[name].append(value)

    def _result(self, topic: str, message: Any) -> None:
        self._start = min(self._start, time.monotonic() + self._settings.warm_up)
        age = self.get_clock().now() - Time.from_msg(message.header.stamp)
        self._note(f"stamp to ~/{topic} (ms)", age.nanoseconds / 1e6)

    def _diagnostics(self, message: Any) -> None:
        for entry in message.status[0].values:
            if entry.key.endswith("(Hz)") or entry.key in (
                "total (ms)",
                "arrival to published (ms)",
            ):
                self._note(f"reported {entry.key}", float(entry.value))

    def _tick(self) -> None:
        if (now := time.monotonic()) < self._start:
            return
        answer = self._pause.call_async(SetBool.Request(data=False))
        answer.add_done_callback(
            lambda _: self._note("~/pause answers (ms)", 1e3 * (time.monotonic() - now))
        )
        if self._settings.pid:
            status = Path(f"/proc/{self._settings.pid}/status").read_text()
            self._note("resident memory (MB)", int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1024)
        if now > self._start + self._settings.seconds:
            print(
                "| Measure | Samples | First | Least | Median | 99th percentile | Most |\n"
                + "|---" * 7
                + "|"
            )
            for name, values in sorted(self._samples.items()):
                cells = (
                    f"{value:.1f}" for value in (values[0], *np.quantile(values, [0, 0.5, 0.99, 1]))
                )
                print(f"| {name} | {len(values)} |", " | ".join(cells), "|")
            raise SystemExit(0)
