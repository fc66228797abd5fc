"""The frames in which point networks work, each found from the partial cloud alone."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.cropping.normalise import Normalisation

_MARGIN, _RELATIVE_MARGIN = 0.02, 1.15  # room within ±1 for what is hidden; the first in metres


def fit_frames(points: Tensor, kind: str) -> Normalisation:
    """For (B, N, 3) points.

    `camera` is for metres in a camera's frame: z runs along the ray and x along the long side.
    `sphere` centres the points in a unit sphere, and `none` leaves them as they are.
    """
    if kind == "camera":
        return _facing_camera(points)
    upright, middle = torch.eye(3, device=points.device).expand(len(points), 3, 3), points.mean(1)
    if kind == "sphere":
        radius = (points - middle[:, None]).norm(dim=-1).amax(1)
        return Normalisation(middle, upright, radius.clamp_min(1e-9))
    return Normalisation(torch.zeros_like(middle), upright, torch.ones_like(middle[:, 0]))


def _facing_camera(points: Tensor) -> Normalisation:
    columns = points.mT.contiguous()
    middle = columns.mean(2)
    columns, ray = columns - middle[..., None], F.normalize(middle, dim=1)
    right = F.normalize(F.pad(torch.ones_like(ray[:, :1]), (0, 2)) - ray * ray[:, :1], dim=1)
    flat = torch.stack([right, torch.linalg.cross(ray, right)], dim=1)
    across = flat @ columns
    xx, xy, _, yy = (across @ across.mT).flatten(1).unbind(1)
    roll = torch.atan2(2 * xy, xx - yy) / 2
    turn = torch.stack([roll.cos(), roll.sin(), -roll.sin(), roll.cos()], dim=1).view(-1, 2, 2)
    # Mirroring the long tail, usually the stalk, to one side leaves a quarter as much to learn.
    tails = ((turn @ across) ** 3).sum(2, keepdim=True)
    axes = torch.cat([torch.where(tails < 0, -turn, turn) @ flat, ray[:, None]], dim=1)
    local = axes @ columns
    low, high = local[:, :2].amin(2), local[:, :2].amax(2)
    # Depth has flying pixels, so its spread stands in for its extent.
    half = ((high - low).amax(1) / 2).maximum(1.7 * local[:, 2].std(1, correction=0))
    centre = middle + (((low + high) / 2)[:, None] @ axes[:, :2])[:, 0]
    return Normalisation(centre, axes, half * _RELATIVE_MARGIN + _MARGIN)
