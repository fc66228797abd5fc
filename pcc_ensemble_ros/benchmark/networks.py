"""The networks at their published sizes, and the searches under them, against plain torch."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from pcc_ensemble_ros.benchmark.timing import Effort, Row, Work, timed
from pcc_ensemble_ros.networks.checkpoint import Checkpoint, Description
from pcc_ensemble_ros.networks.registry import PUBLISHED
from pcc_ensemble_ros.networks.runner import TorchRuntime
from pcc_ensemble_ros.networks.scan import Scan
from pcc_ensemble_ros.ops.backend import using
from pcc_ensemble_ros.ops.chamfer import chamfer
from pcc_ensemble_ros.ops.device import choose_device
from pcc_ensemble_ros.ops.farthest import farthest
from pcc_ensemble_ros.ops.graphs import Graphed
from pcc_ensemble_ros.ops.kernel_check import enable_kernels
from pcc_ensemble_ros.ops.neighbours import neighbours
from pcc_ensemble_ros.settings import Settings


def _points(clouds: int, count: int, device: torch.device) -> Tensor:
    points = torch.randn(clouds, count, 3, generator=torch.Generator().manual_seed(count))
    return (0.4 * points / points.norm(dim=-1, keepdim=True)).to(device)


def _plain(work: Work) -> Work:
    return using("plain")(torch.inference_mode()(work))


def _row(name: str, members: int, settings: Settings, effort: Effort) -> Row:
    runtime = TorchRuntime.of(settings)
    network = PUBLISHED[name]().to(runtime.device).eval()
    example = _points(2, 2048, runtime.device)
    checkpoint = Checkpoint(Description(name, {}, "none", 0, "", 0, None), network.state_dict())
    run = Graphed(runtime.load([checkpoint] * members))
    plain = _plain(lambda: [network(Scan(example[:1])) for _ in range(members)])
    with torch.inference_mode():
        if runtime.device.type == "cuda":
            runtime.notes += run.record((example,))
        row = timed(partial(run, example[:1]), effort, runtime.device, plain=plain)
    notes = {"notes": "; ".join(runtime.notes)} if runtime.notes else {}
    return {"network": name, "members": members} | row | notes


def networks(settings: Settings, effort: Effort) -> Iterator[Row]:
    """Paper sizes and random weights, on one cloud. `plain` is an eager float32 loop."""
    for name, members in *((name, 1) for name in PUBLISHED), ("snowflakenet", 10):
        yield _row(name, members, settings, effort)


def searches(settings: Settings, effort: Effort) -> Iterator[Row]:
    device = choose_device(settings.device)
    enable_kernels(device)
    for count in 512, 8192:
        points = _points(4, count, device)
        for name, work in {
            "farthest quarter": partial(farthest, points, count // 4),
            "16 neighbours": partial(neighbours, points, points, 16),
            "chamfer": partial(chamfer, points, points.flip(0)),
        }.items():
            yield {"search in 4 clouds": name, "points": count} | timed(
                work, effort, device, plain=_plain(work)
            )
