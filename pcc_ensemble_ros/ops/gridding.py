"""GRNet's ways between points and grids. A grid of side S has vertex i at 2 i / S - 1.

Whatever falls outside a grid is left out of it, and reads zeros from it.
"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.ops.farthest import take

_EMPTY = 1e-6


def _corners(like: Tensor) -> Tensor:
    """(8, 3) steps from a cell's lowest vertex."""
    steps = torch.arange(2, device=like.device)
    return torch.cartesian_prod(steps, steps, steps)


def _corner_weights(within: Tensor) -> Tensor:
    """(..., 8) trilinear weights for (..., 3) positions within a cell."""
    x, y, z = torch.stack([1 - within, within], dim=-1).unbind(-2)
    return (x[..., :, None, None] * y[..., None, :, None] * z[..., None, None, :]).flatten(-3)


def _vertices(cells: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """(..., 8) flat indices of the corners of (..., 3) cells, and which of them exist."""
    x, y, z = (cells[..., None, :] + _corners(cells)).unbind(-1)
    inside = (x.minimum(y).minimum(z) >= 0) & (x.maximum(y).maximum(z) < side)
    return ((x * side + y) * side + z) * inside, inside


def _in_cells(points: Tensor, side: int) -> Tensor:
    return ((points + 1) * (side / 2)).clamp(-2, side + 1)


def gridding(points: Tensor, side: int) -> Tensor:
    """(B, side, side, side) sums of the trilinear weights of (B, N, 3) points."""
    at = _in_cells(points, side)
    vertices, inside = _vertices(at.floor().long(), side)
    weights = _corner_weights(at - at.floor()) * inside
    grid = points.new_zeros(len(points), side**3)
    return grid.scatter_add(1, vertices.flatten(1), weights.flatten(1)).view(-1, side, side, side)


def filled_cells(grid: Tensor) -> Tensor:
    """(B, (side - 1) ** 3) which cells yield a point."""
    total = grid.detach()
    for axis in 1, 2, 3:
        length = total.shape[axis] - 1
        total = total.narrow(axis, 0, length) + total.narrow(axis, 1, length)
    return total.flatten(1) >= _EMPTY


def gridding_reverse(grid: Tensor, cells: Tensor) -> Tensor:
    """(B, N, 3) weighted mean of the corners of (B, N) cells, numbered as in `filled_cells`."""
    side = grid.shape[1]
    row = side - 1
    lowest = torch.stack([cells // row**2, cells // row % row, cells % row], dim=-1)
    values = grid.flatten(1).gather(1, _vertices(lowest, side)[0].flatten(1)).float()
    values = values.view(*cells.shape, 8)
    within = values @ _corners(values).float() / values.sum(-1, keepdim=True).clamp_min(_EMPTY)
    return (lowest + within) * (2 / side) - 1


def cubic_features(features: Tensor, points: Tensor) -> Tensor:
    """(B, N, 8 C) features of the vertices around each point, from (B, C, S, S, S)."""
    side = features.shape[-1]
    vertices, inside = _vertices(_in_cells(points, side).floor().long(), side)
    return (take(features.flatten(2).mT, vertices) * inside[..., None]).flatten(2)


def gridding_distance(first: Tensor, second: Tensor, scale: float) -> Tensor:
    """Mean absolute difference of two batches' grids, with a total for each role of a vertex.

    The grid covers their joint box, padded by one. Only cells that hold points are stored.
    """
    at = torch.cat([first, second], dim=1) * (scale / 2)
    cells = at.detach().floor()
    low, high = cells.amin((0, 1)) - 1, at.detach().ceil().amax((0, 1)) + 1
    signs = F.pad(at.new_ones(first.shape[1]), (0, second.shape[1]), value=-1)
    weights = _corner_weights(at - cells) * signs[:, None]
    sides = (high - low + 1).long()
    x, y, z = (cells - low).long().unbind(-1)
    cloud = torch.arange(len(at), device=at.device)[:, None]
    used, slots = (((cloud * sides[0] + x) * sides[1] + y) * sides[2] + z).unique(False, True)
    totals = at.new_zeros(len(used), 8).index_add(0, slots.flatten(), weights.flatten(0, 1))
    return totals.abs().sum() / (8 * len(at) * sides.prod())
