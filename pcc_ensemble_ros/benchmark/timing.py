"""Times pieces of work in turn, so that a machine's moods fall on all alike."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pcc_ensemble_ros.schema import setting
from pcc_ensemble_ros.stopwatch import Stopwatch

Row = dict[str, object]
Work = Callable[[], Any]
_BASELINE_SHARE = 0.5  # of the time of the work itself, so that a slow baseline runs less often


@dataclass(frozen=True)
class Effort:
    runs: int = setting(100, "The most timed runs a case.", low=1)
    seconds: float = setting(4.0, "A case stops early once it has taken this long.", low=0)
    scenes: int = setting(5, "Different scenes a case.", low=1)


def once(work: Work, device: torch.device) -> float:
    watch = Stopwatch(device)
    with watch.stage("work"):  # waits for a GPU
        work()
    return watch.stop()["total"]


def peak_mb(work: Work, device: torch.device) -> int:
    """The GPU's, or else the whole process's, while `work` runs."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        work()
        return torch.cuda.max_memory_allocated(device) >> 20
    Path("/proc/self/clear_refs").write_text("5")
    work()
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) >> 10


def timed(work: Work, effort: Effort, device: torch.device, **baselines: Work) -> Row:
    """Milliseconds, and for each baseline its median and how many times as long it takes."""
    work()
    peak, times, others = (
        peak_mb(work, device),
        list[float](),
        {name: list[float]() for name in baselines},
    )
    for baseline in baselines.values():
        baseline()
    while not times or (len(times) < effort.runs and sum(times) < 1e3 * effort.seconds):
        times.append(once(work, device))
        for name, baseline in baselines.items():
            if sum(others[name]) <= _BASELINE_SHARE * sum(times):
                others[name].append(once(baseline, device))
    median, worst = np.quantile(times, [0.5, 0.99])
    row: Row = {
        "runs": len(times),
        "median": round(median, 1),
        "99th percentile": round(worst, 1),
        "peak MB": peak,
    }
    for name, taken in others.items():
        row |= {
            name: round(np.median(taken), 1),
            f"{name} / median": round(np.median(taken) / median, 2),
        }
    return row


def yardstick(device: torch.device) -> Work:
    """The float32 arithmetic of one PCN, by which to compare machines."""
    sizes = (128, 256), (512, 512), (512, 1024), (1029, 512), (512, 512)
    layers = [
        (torch.nn.Conv1d(a, b, 1).to(device), torch.randn(1, a, 2048).to(device)) for a, b in sizes
    ]
    return torch.inference_mode()(lambda: [layer(points).relu() for layer, points in layers])
