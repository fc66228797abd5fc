"""Brings checkpoints of earlier formats to today's."""

from __future__ import annotations

import re
from typing import Any

import torch
from torch import Tensor

from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.networks.segmenter import organ_channels

# Format 1 had no profile, as these were the only values.
FORMAT_1_PROFILE = Profile(
    focal=256.0,
    view_width=160,
    view_height=112,
    stride=4,
    smallest_fruit=0.012,
    largest_fruit=0.13,
    largest_crop=0.9,
    widest_gap=0.008,
)
# Its U-Nets numbered their layers, and left a gap after the first of each level and in the head.
_RENAMED = {
    r"(unet\.down\.\d+)\.0\.": r"\1.reduce.",
    r"(unet\.down\.\d+)\.2\.": r"\1.refine.0.",
    r"(unet\.down\.\d+)\.3\.": r"\1.refine.1.",
    r"unet\.head\.0\.": "unet.refine.",
    r"unet\.head\.1\.": "unet.widen.",
    r"unet\.head\.3\.": "unet.answer.",
}


def renamed_weights(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """With the names of format 1 changed to today's. Other names stay."""

    def renamed(name: str) -> str:
        for old, new in _RENAMED.items():
            name = re.sub(old, new, name)
        return name

    return {renamed(name): weight for name, weight in weights.items()}


def from_format_1(
    description: dict[str, Any], weights: dict[str, Tensor]
) -> tuple[dict[str, Any], dict[str, Tensor]]:
    if description["network"] not in ("segmenter", "trussnet"):
        return description, weights
    return description | {"profile": vars(FORMAT_1_PROFILE)}, renamed_weights(weights)


def from_format_2(description: dict[str, Any], weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Its segmenter cast no votes for organs, and with zero weights today's casts none either."""
    if description["network"] != "segmenter":
        return weights
    added = sum(organ_channels(description["profile"]["stride"]))
    return weights | {
        name: torch.cat([weights[name], weights[name].new_zeros(added, *weights[name].shape[1:])])
        for name in ("unet.answer.weight", "unet.answer.bias")
    }
