"""The command that times making data and training."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from pcc_ensemble_ros.benchmark.timing import Effort, Row, Work, timed
from pcc_ensemble_ros.cli.options import Commands, add_command, settings_of
from pcc_ensemble_ros.evaluation.tables import markdown
from pcc_ensemble_ros.networks.registry import NETWORKS, PUBLISHED
from pcc_ensemble_ros.ops.backend import using
from pcc_ensemble_ros.ops.device import choose_device
from pcc_ensemble_ros.simulation.thesis import thesis_pair

from ..datasets.arrays import write_arrays
from ..fitting.optimisers import make_optimisers
from ..images.shards import training_frame
from ..recipe import Recipe, load_recipe
from ..tasks.points import PointTask

_BATCH = 8


def _step(recipe: Recipe, data: Path, device: torch.device) -> Work:
    network, task = (
        NETWORKS[recipe.network](**recipe.sizes).to(device),
        PointTask(recipe, data, device),
    )
    optimisers, steps = make_optimisers(network, task.prepare(network), recipe), count()

    def step() -> None:
        network.zero_grad()
        torch.stack(list(task.losses(network, next(steps)).values())).sum().backward()
        for optimiser in optimisers:
            optimiser.step()

    return step


def _rows(presets: list[str], effort: Effort, device: torch.device) -> Iterator[Row]:
    rng, frames, cpu = np.random.default_rng(0), count(), torch.device("cpu")
    yield {"work": "simulate a field frame"} | timed(
        lambda: training_frame(0, next(frames)), effort, cpu
    )
    yield {"work": "simulate a thesis pair"} | timed(lambda: thesis_pair(rng), effort, cpu)
    with TemporaryDirectory() as scratch:
        for split in "train", "validation":
            write_arrays(Path(scratch) / f"{split}.npz", [thesis_pair(rng) for _ in range(_BATCH)])
        for preset in presets:
            recipe = load_recipe(preset, {"batch": _BATCH})
            plain = using("plain")(
                _step(replace(recipe, precision="float32"), Path(scratch), device)
            )
            step = _step(recipe, Path(scratch), device)
            yield {"work": f"a step of {preset}, batch {_BATCH}"} | timed(
                step, effort, device, plain=plain
            )


def _bench(arguments: Namespace) -> None:
    print(
        markdown(
            list(
                _rows(
                    arguments.presets,
                    settings_of(arguments, Effort),
                    choose_device(arguments.device),
                )
            )
        )
    )


def configure(commands: Commands) -> None:
    add = add_command(
        commands, "bench", "time making data and training", _bench, Effort
    ).add_argument
    add(
        "--presets",
        nargs="+",
        default=[f"{name}_compact" for name in PUBLISHED],
        help="of point networks",
    )
    add("--device", default="auto", help="auto, cpu, cuda or cuda:N")
