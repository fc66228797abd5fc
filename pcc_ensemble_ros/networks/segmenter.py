"""The cropper's network: which pixels are truss, and where its fruits and stalks lie."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcc_ensemble_ros.networks.features import SHARED_CHANNELS, image_features
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.networks.unet import UNet
from pcc_ensemble_ros.ops.backend import constant

EMBEDDING_UNIT = 0.04  # metres
EMBEDDING_WIDTH = 7  # three that move a point towards its truss's middle, and four free ones

# A cell casts two votes, for the fruit and for the stalk that it shows.
FRUIT, STALK = LAYERS = range(2)
MAIN_STEM, PEDUNCLE, RACHIS = STALK_KINDS = range(3)
VOTE_WIDTHS = 2, 1, 1, 3, 1  # of the fields of `OrganVotes`

# By layer, these put an untrained network's outputs near their usual values.
_ACROSS_GAINS = 8.0, 4.0  # pixels
_ALONG_GAINS = 0.02, 0.01  # metres
_TYPICAL_RADII = 9.0, 1.8  # pixels
_VECTOR_GAINS = 0.04, 1.0
# With no weights at all, no stalk is likely and every vote is too loose to count.
_PRIOR_STALK_LOGIT = -4
_PRIOR_LOG_ERROR = math.log(0.04)
_LOG_ERROR_RANGE = -7.5, -1
_ATTENTION_LIMIT = 10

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
    stalks: Tensor  # (B, H / stride, W / stride, kinds) logits
    ripeness: Tensor  # (B, H / stride, W / stride)
    votes: Tensor  # (B, H / stride, W / stride, layers, ...) `OrganVotes`


class OrganVotes(NamedTuple):
    """For a fruit's centre, or the nearest point of a stalk's centre line."""

    across: Tensor  # (..., 2) pixels from the cell's middle
    depth: Tensor
    log_radius: Tensor  # in pixels
    # (..., 3) with depth along the ray: metres to a fruit's joint, or a stalk's way to the root.
    vector: Tensor
    log_error: Tensor  # metres

    @classmethod
    def of(cls, votes: Tensor) -> OrganVotes:
        across, depth, log_radius, vector, log_error = votes.split(VOTE_WIDTHS, dim=-1)
        return cls(across, depth[..., 0], log_radius[..., 0], vector, log_error[..., 0])


def organ_channels(stride: int) -> list[int]:
    """The last of the network's outputs: stalk logits, ripeness, votes and their attention."""
    return [len(STALK_KINDS), 1, len(LAYERS) * sum(VOTE_WIDTHS), len(LAYERS) * stride**2]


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
        self._channels = [profile.stride**2, 1, EMBEDDING_WIDTH, *organ_channels(profile.stride)]
        self.unet = UNet(SHARED_CHANNELS + 2, sum(self._channels), widths, profile.stride)

    def forward(self, colour: Tensor, depth: Tensor, coverage: Tensor) -> Segmentation:
        """From the images of a `Raster`, drawn at the profile's focal length, in metres."""
        valid = depth.sign()
        log_depth = (depth.clamp(*_DEPTH_RANGE) / _TYPICAL_DEPTH).log() * valid
        extra = [log_depth, _relief(log_depth, valid)]
        focal = self.profile.focal
        out = self.unet(image_features(colour, depth, coverage, focal, extra, self.unet.dtype))
        by_cell = out.permute(0, 2, 3, 1).float().split(self._channels, dim=-1)
        truss, fruit, offsets, stalks, ripeness, votes, attention = by_cell
        return Segmentation(
            truss=F.pixel_shuffle(truss.movedim(-1, 1), self.profile.stride)[:, 0] + _PRIOR_LOGIT,
            fruit=fruit[..., 0] + _PRIOR_LOGIT,
            offsets=offsets,
            stalks=stalks + _PRIOR_STALK_LOGIT,
            ripeness=ripeness[..., 0],
            votes=self._votes(votes, attention, depth),
        )

    def _votes(self, raw: Tensor, attention: Tensor, depth: Tensor) -> Tensor:
        """The measured depth bypasses the network, which picks among a cell's pixels."""
        depths = F.pixel_unshuffle(depth[:, None], self.profile.stride).movedim(1, -1)
        depths = depths.contiguous()[..., None, :]
        attention = attention.unflatten(-1, (len(LAYERS), -1))
        weights = (2 * attention).clamp(-_ATTENTION_LIMIT, _ATTENTION_LIMIT).exp() * depths.sign()
        measured = (weights * depths).sum(-1, keepdim=True) / (weights.sum(-1, keepdim=True) + 1e-9)

        def by_layer(values: tuple[float, float]) -> Tensor:
            return constant(values, raw.device)[:, None]

        raw = raw.unflatten(-1, (len(LAYERS), -1))
        across, along, log_radius, vector, log_error = raw.split(VOTE_WIDTHS, dim=-1)
        fields = [
            across * by_layer(_ACROSS_GAINS),
            measured + along * by_layer(_ALONG_GAINS),
            log_radius / 2 + by_layer(_TYPICAL_RADII).log(),
            vector * by_layer(_VECTOR_GAINS),
            (log_error + _PRIOR_LOG_ERROR).clamp(*_LOG_ERROR_RANGE),
        ]
        return torch.cat(fields, dim=-1)


def embed(points: Tensor, offsets: Tensor) -> Tensor:
    """(..., 7) embeddings of points. The network sees no direction, so depth runs along the ray."""
    across, along, free = offsets.split([2, 1, EMBEDDING_WIDTH - 3], dim=-1)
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
