"""Lets a GPU use the Triton kernels only once they have agreed with the plain operations on it."""

from __future__ import annotations

from functools import cache

import torch

from pcc_ensemble_ros.ops.backend import TRITON_DEVICES, using
from pcc_ensemble_ros.ops.cluster_votes import cluster_votes
from pcc_ensemble_ros.ops.farthest import farthest
from pcc_ensemble_ros.ops.graphs import agree
from pcc_ensemble_ros.ops.nearest import nearest
from pcc_ensemble_ros.ops.neighbours import neighbours
from pcc_ensemble_ros.ops.rasterize import Raster, rasterize


def differing_kernels(device: torch.device) -> list[str]:
    points, among = torch.rand(2, 2, 150, 3, generator=torch.Generator().manual_seed(0)).to(device)
    searches = {
        "farthest": lambda: farthest(points, 20, among[..., 0]),
        "nearest": lambda: nearest(points, among[:, :99]),
        "neighbours": lambda: neighbours(points[:, :9], among, 5),
        "cluster_votes": lambda: cluster_votes(
            points, among[..., 0] / 2, among[..., 2], among[..., 1].round(decimals=1), 12
        ),
    }
    differing = [
        name
        for name, search in searches.items()
        if not using("triton")(search)().equal(using("plain")(search)())
    ]

    def draw() -> Raster:
        colours, labels = (among[0] * 255).byte(), (among[1, :, 0] * 3).short() - 1
        projections = torch.diag(points.new_tensor([9, 7, 1])).repeat(2, 1, 1)
        spacings = points.new_tensor([0.5, 1.7])
        return rasterize(points[0] - 0.1, colours, labels, projections, spacings, (10, 12))

    return differing + ["splat"] * (not agree(using("triton")(draw)(), using("plain")(draw)()))


@cache
def enable_kernels(device: torch.device) -> tuple[str, ...]:
    """Returns why they step aside, if they do."""
    if device.type != "cuda":
        return ()
    try:
        if differing := differing_kernels(device):
            return (f"the Triton kernels are off, as {differing[0]} differs from plain torch",)
    except Exception as error:  # no Triton, no compiler for it, or a card that it does not know
        return (f"the Triton kernels are off: {error!r:.200}",)
    TRITON_DEVICES.add(torch.empty(0, device=device).device)
    return ()
