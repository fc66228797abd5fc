"""pcc-ensemble bench: the time of each stage, on simulated frames."""

from __future__ import annotations

import resource
from argparse import Namespace
from itertools import count, cycle, islice

import numpy as np
import torch

from pcc_ensemble_ros.cli.options import Commands, add_command, settings_of
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.settings import Settings
from pcc_ensemble_ros.simulation.frames import camera_of_size
from pcc_ensemble_ros.simulation.showcase import greenhouse_frame
from pcc_ensemble_ros.stopwatch import Stopwatch

_CASES = (424, 240, 3), (848, 480, 1), (848, 480, 3), (848, 480, 8), (1280, 720, 3), (1920, 1080, 3)
_STAGES = "crop", "normalise", "members", "criterion", "describe", "total"


def configure(commands: Commands) -> None:
    parser = add_command(commands, "bench", "time each stage on simulated frames", run, Settings)
    parser.add_argument("--runs", type=int, default=100, help="timed frames a case")
    parser.add_argument("--scenes", type=int, default=5, help="different scenes a case")


def _clouds(width: int, height: int, trusses: int, scenes: int) -> list[Cloud]:
    camera = camera_of_size(width, height)
    frames = (greenhouse_frame(seed, camera, trusses) for seed in count(100))
    full = (frame.cloud() for frame in frames if len(frame.scene.trusses) == trusses)
    return list(islice(full, max(scenes, 1)))


def _yardstick_ms(device: torch.device) -> float:
    """The float32 arithmetic of one PCN, by which to compare machines."""
    sizes = (128, 256), (512, 512), (512, 1024), (1029, 512), (512, 512)
    layers = [
        (torch.nn.Conv1d(a, b, 1).to(device), torch.randn(1, a, 2048).to(device)) for a, b in sizes
    ]
    times = []
    for _ in range(30):
        watch = Stopwatch(device)
        with torch.inference_mode():
            for layer, points in layers:
                layer(points).relu()
        watch.lap("layers")  # waits for a GPU
        times.append(watch.stop()["total"])
    return float(np.median(times))


def run(arguments: Namespace) -> None:
    """Prints a Markdown table of medians in milliseconds."""
    pipeline = Pipeline(settings_of(arguments, Settings))
    print(f"{pipeline.device}, {pipeline.dtype}, {torch.get_num_threads()} threads\n")
    print("| Frame | Trusses |", " | ".join(_STAGES), "| 99th percentile |")
    print("|---" * (len(_STAGES) + 3) + "|")
    for width, height, trusses in _CASES:
        clouds = _clouds(width, height, trusses, arguments.scenes)
        for cloud in clouds:
            pipeline(cloud)
        timings = [pipeline(c).timing_ms for c in islice(cycle(clouds), max(arguments.runs, 1))]
        table = np.array([[timing.get(stage, 0) for stage in _STAGES] for timing in timings])
        cells = [f"{time:.1f}" for time in (*np.median(table, 0), np.quantile(table[:, -1], 0.99))]
        print(f"| {width}×{height} | {trusses} |", " | ".join(cells), "|", flush=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"\nyardstick, five float32 Conv1d layers: {_yardstick_ms(pipeline.device):.1f} ms")
    print(f"peak memory, with the simulator and its frames: {peak:.0f} MB")
