"""The image channels that the cropper and trussnet both start from."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

SHARED_CHANNELS = 6
_GREY = 0.4  # the colour that reads as zero
_COLOUR_GAIN = 4


def image_features(
    colour: Tensor,
    depth: Tensor,
    coverage: Tensor,
    focal: Tensor | float,
    extra: list[Tensor],
    dtype: torch.dtype,
) -> Tensor:
    """(B, C, H, W), channels last: colour, coverage, two slopes, then each of `extra`.

    Slopes are taken in float32, so that millimetres survive a 16-bit network.
    """
    padded = F.pad(depth, (1, 1, 1, 1))
    neighbours = (
        (padded[:, 1:-1, 2:], padded[:, 1:-1, :-2]),
        (padded[:, 2:, 1:-1], padded[:, :-2, 1:-1]),
    )
    slopes = []
    for after, before in neighbours:
        rise = (after - before) * focal
        both_measured = (after * before).sign()
        slopes.append(2 * rise / (rise.abs() + after + before + 1e-6) * both_measured)
    gain = _COLOUR_GAIN * depth.sign()
    channels = [(channel - _GREY).mul_(gain) for channel in colour.unbind(-1)]
    planes = [plane.to(dtype) for plane in (*channels, 1 - coverage, *slopes, *extra)]
    # Stacking along the last axis at once is ten times as slow.
    return torch.stack(planes, dim=1).contiguous(memory_format=torch.channels_last)
