"""The image channels that the cropper and trussnet both start from."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from pcc_ensemble_ros.ops.rasterize import Raster

SHARED_CHANNELS = 6


def image_features(
    raster: Raster, focal: Tensor | float, extra: list[Tensor], dtype: torch.dtype
) -> Tensor:
    """(B, C, H, W), channels last: colour, coverage, two slopes, then each of `extra`.

    Slopes are taken in float32, so that millimetres survive a 16-bit network.
    """
    padded = F.pad(raster.depth, (1, 1, 1, 1))
    neighbours = (
        (padded[:, 1:-1, 2:], padded[:, 1:-1, :-2]),
        (padded[:, 2:, 1:-1], padded[:, :-2, 1:-1]),
    )
    slopes = []
    for after, before in neighbours:
        rise = (after - before) * focal
        slopes.append(2 * rise / (rise.abs() + after + before + 1e-6) * (after * before).sign())
    gain = 4 * raster.depth.sign()
    colour = [(channel - 0.4).mul_(gain) for channel in raster.colour.unbind(-1)]
    planes = torch.stack([*colour, 1 - raster.coverage, *slopes, *extra], dim=-1)
    return planes.to(dtype).permute(0, 3, 1, 2)
