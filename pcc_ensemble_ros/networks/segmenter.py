"""The cropper's network: which pixels are truss, and which of them belong together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcc_ensemble_ros.networks.features import SHARED_CHANNELS, image_features
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.networks.unet import UNet

EMBEDDING_UNIT = 0.04  # metres
_OFFSETS = 7  # three that move a point towards its truss's middle, and four free ones

_DEPTH_RANGE = 0.1, 3  # metres; beyond it all depths look alike
_TYPICAL_DEPTH = 0.5
_SURROUNDINGS = 8  # pixels, against whose mean depth a bulge shows
_RELIEF_GAIN = 25
_PRIOR_LOGIT = -2  # most pixels are not truss

# Two points share a truss when their embeddings lie under 5 / 4 apart.
_EVIDENCE_AT_ZERO = 5
_EVIDENCE_SLOPE = 4
_SOFT_ZERO = 0.01  # keeps the gradient of a distance finite
_LEAST_LOG_CLOSENESS = -20  # smaller floats are slow


class Segmentation(NamedTuple):
    truss: Tensor  # (B, H, W) logits
    fruit: Tensor  # (B, H / stride, W / stride) logits of the share that is fruit
    offsets: Tensor  # (B, H / stride, W / stride, 7)


def _relief(log_depth: Tensor, valid: Tensor) -> Tensor:
    """(B, H, W) how far each pixel lies behind its surroundings, from -2 to 2."""
    sums = F.avg_pool2d(torch.stack([log_depth, valid], 1), _SURROUNDINGS, ceil_mode=True)
    total, count = sums.split(1, dim=1)
    around = F.interpolate(total / (count + 1e-6), scale_factor=_SURROUNDINGS, mode="bilinear")
    height, width = valid.shape[1:]
    return 2 * F.softsign(_RELIEF_GAIN * (log_depth - around[:, 0, :height, :width])) * valid


class Segmenter(nn.Module):
    def __init__(self, widths: Sequence[int], profile: Profile) -> None:
        super().__init__()
        self.profile = profile
        self._channels = [profile.stride**2, 1, _OFFSETS]
        self.unet = UNet(SHARED_CHANNELS + 2, sum(self._channels), widths, profile.stride)

    def forward(self, colour: Tensor, depth: Tensor, coverage: Tensor) -> Segmentation:
        """From the images of a `Raster`, drawn at the profile's focal length, in metres."""
        valid = depth.sign()
        log_depth = (depth.clamp(*_DEPTH_RANGE) / _TYPICAL_DEPTH).log() * valid
        extra = [log_depth, _relief(log_depth, valid)]
        focal = self.profile.focal
        out = self.unet(image_features(colour, depth, coverage, focal, extra, self.unet.dtype))
        truss, fruit, offsets = out.float().split(self._channels, dim=1)
        return Segmentation(
            truss=F.pixel_shuffle(truss, self.profile.stride)[:, 0] + _PRIOR_LOGIT,
            fruit=fruit[:, 0] + _PRIOR_LOGIT,
            offsets=offsets.permute(0, 2, 3, 1),
        )


def embed(points: Tensor, offsets: Tensor) -> Tensor:
    """(..., 7) embeddings of points. The network sees no direction, so depth runs along the ray."""
    across, along, free = offsets.split([2, 1, _OFFSETS - 3], dim=-1)
    depth = points[..., 2:]
    moved_xy, moved_z = (points * (1 / EMBEDDING_UNIT + along / depth)).split([2, 1], dim=-1)
    return torch.cat([moved_xy + across, moved_z, free], dim=-1)


def pair_evidence(points: Tensor, embeddings: Tensor, reach: float) -> tuple[Tensor, Tensor]:
    """(..., N, N) log-odds that two points share a truss, and how much each pair counts.

    Only pairs within `reach` count, so a truss longer than the network can see holds together.
    """
    apart = (torch.cdist(embeddings, embeddings).square() + _SOFT_ZERO).sqrt()
    log_closeness = torch.cdist(points, points).square() / (-2 * reach**2)
    evidence = _EVIDENCE_AT_ZERO - _EVIDENCE_SLOPE * apart
    return evidence, log_closeness.clamp_min(_LEAST_LOG_CLOSENESS).exp()
