"""The Chamfer distance, with gradients."""

from __future__ import annotations

from torch import Tensor

from pcc_ensemble_ros.ops.nearest import squared_gaps


def gaps(points: Tensor, among: Tensor, squared: bool = False) -> Tensor:
    """(B, N) distance from each of `points` to the nearest of `among`."""
    squares = squared_gaps(points, among)
    # The root's gradient is not finite where points coincide.
    return squares if squared else squares.clamp_min(1e-14).sqrt()


def chamfer(first: Tensor, second: Tensor) -> Tensor:
    """(B,) the two one-way mean distances, averaged."""
    return (gaps(first, second).mean(1) + gaps(second, first).mean(1)) / 2
