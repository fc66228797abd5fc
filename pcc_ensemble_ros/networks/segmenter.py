"""The cropper's network: which pixels are truss, and which of them belong together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcc_ensemble_ros.networks.features import SHARED_CHANNELS, image_features
from pcc_ensemble_ros.networks.unet import STRIDE, UNet
from pcc_ensemble_ros.ops.rasterize import Raster

FOCAL = 256.0  # every cloud is redrawn at this focal length, in pixels
EMBEDDING_UNIT = 0.04  # metres
_OFFSETS = 7  # three that move a point towards its truss's middle, and four free ones


class Segmentation(NamedTuple):
    truss: Tensor  # (B, H, W) logits
    fruit: Tensor  # (B, H / STRIDE, W / STRIDE) logits of the share that is fruit
    offsets: Tensor  # (B, H / STRIDE, W / STRIDE, 7)


class Segmenter(nn.Module):
    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.unet = UNet(SHARED_CHANNELS + 2, STRIDE**2 + 1 + _OFFSETS, widths)

    def forward(self, raster: Raster) -> Segmentation:
        valid = raster.depth.sign()
        distance = (raster.depth.clamp(0.1, 3) * 2).log() * valid
        around = F.avg_pool2d(torch.stack([distance, valid], 1), 8, ceil_mode=True)
        around = F.interpolate(
            around[:, :1] / (around[:, 1:] + 1e-6), scale_factor=8, mode="bilinear"
        )
        height, width = valid.shape[1:]
        relief = 2 * F.softsign(25 * (distance - around[:, 0, :height, :width])) * valid
        out = self.unet(image_features(raster, FOCAL, [distance, relief], self.unet.dtype)).float()
        truss, fruit, offsets = out.split([STRIDE**2, 1, _OFFSETS], dim=1)
        return Segmentation(
            F.pixel_shuffle(truss, STRIDE)[:, 0] - 2, fruit[:, 0] - 2, offsets.permute(0, 2, 3, 1)
        )


def embed(points: Tensor, offsets: Tensor) -> Tensor:
    """(..., 7) embeddings of points. The network sees no direction, so depth runs along the ray."""
    moved = points * (1 / EMBEDDING_UNIT + offsets[..., 2:3] / points[..., 2:])
    return torch.cat([moved[..., :2] + offsets[..., :2], moved[..., 2:], offsets[..., 3:]], dim=-1)


def pair_evidence(points: Tensor, embeddings: Tensor, reach: float) -> tuple[Tensor, Tensor]:
    """(..., N, N) log-odds that two points share a truss, and how much each pair counts.

    Only pairs within `reach` count, so a truss longer than the network can see holds together.
    """
    apart = (torch.cdist(embeddings, embeddings).square() + 0.01).sqrt()
    closeness = (torch.cdist(points, points).square() / (-2 * reach**2)).clamp_min(-20).exp()
    return 5 - 4 * apart, closeness
