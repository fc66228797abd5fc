"""The whole pipeline from Python: by frame size, by ensemble and by criterion."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import count, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import numpy as np

from pcc_ensemble_ros.benchmark.timing import Effort, Row, timed, yardstick
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.networks.registry import PUBLISHED
from pcc_ensemble_ros.ops.backend import using
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.settings import PoolCriterion, Settings
from pcc_ensemble_ros.simulation.frames import camera_of_size
from pcc_ensemble_ros.simulation.showcase import greenhouse_frame

USUAL = 848, 480, 3
_CASES = (424, 240, 3), (848, 480, 1), USUAL, (848, 480, 12), (1920, 1080, 3), (2976, 1684, 3)
_STAGES = "crop", "read", "complete", "describe"
_MANY_POINTS = 10**6  # from which two scenes are enough


@cache
def clouds(width: int, height: int, trusses: int, scenes: int) -> list[Cloud]:
    frames = (greenhouse_frame(seed, camera_of_size(width, height), trusses) for seed in count(100))
    full = (frame.cloud() for frame in frames if len(frame.scene.trusses) == trusses)
    return list(islice(full, min(scenes, 2) if width * height > _MANY_POINTS else scenes))


def _row(
    settings: Settings, case: tuple[int, int, int], effort: Effort, compared: bool = False
) -> Row:
    scenes, timings = clouds(*case, effort.scenes), []
    (pipeline := Pipeline(settings)).warm_up()
    for cloud in scenes:
        pipeline(cloud)
    upcoming, baselines = cycle(scenes), {}
    if compared:
        with using("plain"):
            plain, again = Pipeline(replace(settings, precision="float32")), cycle(scenes)
        baselines = {
            "yardstick": yardstick(pipeline.device),
            "plain": using("plain")(lambda: plain(next(again))),
        }
    row = timed(
        lambda: timings.append(pipeline(next(upcoming)).timing_ms),
        effort,
        pipeline.device,
        **baselines,
    )
    return {
        stage: round(np.median([t.get(stage, 0) for t in timings]), 1) for stage in _STAGES
    } | row


def frames(settings: Settings, effort: Effort) -> Iterator[Row]:
    """`plain` is plain torch in float32."""
    for case in _CASES:
        yield {"frame": "{}×{}".format(*case), "trusses": case[2]} | _row(
            settings, case, effort, case == USUAL
        )
    clouds.cache_clear()


def ensembles(settings: Settings, effort: Effort) -> Iterator[Row]:
    for name in *PUBLISHED, "homogeneous", "heterogeneous":
        yield {"ensemble": name} | _row(
            replace(settings, ensemble=name, points=2048), USUAL, effort
        )
    with TemporaryDirectory() as folder:
        for members in 1, 3, 10:
            (path := Path(folder) / "many.yaml").write_text(
                f"members: {['trussnet_0'] * members}\ncriterion: parts"
            )
            yield {"ensemble": f"{members} trussnet"} | _row(
                replace(settings, ensemble=str(path)), USUAL, effort
            )


def criteria(settings: Settings, effort: Effort) -> Iterator[Row]:
    """Of the heterogeneous ensemble, at 2,048 points."""
    for name in get_args(PoolCriterion):
        chosen = replace(settings, ensemble="heterogeneous", criterion=name, points=2048)
        yield {"name": name} | _row(chosen, USUAL, effort)
