"""Our own learner: every cell of a crop's view votes for the fruit and stem along its ray."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcc_ensemble_ros.networks.features import SHARED_CHANNELS, image_features
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.networks.unet import UNet
from pcc_ensemble_ros.ops.backend import constant

# A cell casts three votes: for the fruit in sight, a fruit behind whatever is in sight, and stem.
SEEN_FRUIT, HIDDEN_FRUIT, STEM = LAYERS = range(3)
FRUIT_LAYERS = slice(SEEN_FRUIT, HIDDEN_FRUIT + 1)
TRAITS = 8
SHAPE_GAIN = 0.2  # from a vote's shape to the logarithm of its fruit's stretch

# These put an untrained network's inputs and outputs near their usual values.
_TYPICAL_SCALE = 0.12  # metres a unit
_PRIOR_LOGIT = -2
_PRIOR_LOG_ERROR = -3
_ALONG_GAIN = 0.3
_RADIUS_GAIN = 0.5
_RELIEF_GAIN = 5

_DEEPEST = 2.0  # normalised units before or behind the crop, beyond which all depths look alike
_ATTENTION_LIMIT = 10
_LOG_ERROR_RANGE = -7, 1


class Votes(NamedTuple):
    """(B, layers, cells, ...). Positions are (u, v, z): u and v are where the ray meets z = 0."""

    logits: Tensor
    positions: Tensor
    log_radii: Tensor  # as they appear at z = 0
    log_errors: Tensor  # (..., 2) across and along the ray
    traits: Tensor  # (..., TRAITS) `FruitTraits` or `StemTraits`


class FruitTraits(NamedTuple):
    shape: Tensor  # (..., 5) xx, yy, xy, xz, yz
    ripeness: Tensor
    visible: Tensor
    belonging: Tensor  # in a vote, a logit

    @classmethod
    def of(cls, traits: Tensor) -> FruitTraits:
        shape, rest = traits.split([5, 3], dim=-1)
        return cls(shape, *rest.unbind(-1))


class StemTraits(NamedTuple):
    direction: Tensor  # (..., 3) towards the plant
    main: Tensor  # in a vote, these three are logits
    peduncle: Tensor
    visible: Tensor

    @classmethod
    def of(cls, traits: Tensor) -> StemTraits:
        direction, flags, _unused = traits.split([3, 3, 2], dim=-1)
        return cls(direction, *flags.unbind(-1))


def cell_centres(profile: Profile, device: torch.device) -> Tensor:
    """(cells, 2) u and v, row by row."""
    v, u = (
        (torch.arange(cells, device=device) + 0.5) * profile.cell - cells * profile.cell / 2
        for cells in profile.grid_size
    )
    return torch.stack(torch.meshgrid(u, v, indexing="xy"), dim=-1).view(-1, 2)


def in_space(positions: Tensor, log_radii: Tensor, distance: Tensor) -> tuple[Tensor, Tensor]:
    """Undo the perspective in which votes are cast: (B, K, 3) centres and (B, K) radii."""
    across, z = positions.split([2, 1], dim=-1)
    zoom = 1 + z / distance[:, None, None]
    return torch.cat([across * zoom, z], dim=-1), log_radii.exp() * zoom[..., 0]


class TrussNet(nn.Module):
    typical_radii = (0.2, 0.2, 0.02)  # by layer, in normalised units
    off_mask_prior = 0.05  # of taking a vote's depth from a pixel; one on the mask has 1 more

    def __init__(self, widths: Sequence[int], profile: Profile) -> None:
        super().__init__()
        self.profile = profile
        # Logit, across, along, trust, log radius, log errors, traits, attention.
        self._channels = [1, 2, 1, 1, 1, 2, TRAITS, profile.stride**2]
        outputs = len(LAYERS) * sum(self._channels)
        self.unet = UNet(SHARED_CHANNELS + 4, outputs, widths, profile.stride)

    def forward(
        self,
        colour: Tensor,
        depth: Tensor,
        coverage: Tensor,
        mask: Tensor,
        distance: Tensor,
        scale: Tensor,
    ) -> Votes:
        """From an `Observation` of B crops, a row of votes for each crop and stacked member."""
        distance = distance[:, None, None]
        z = (depth - distance).clamp(-_DEEPEST, _DEEPEST) * depth.sign()
        relief = 2 * F.softsign(_RELIEF_GAIN * z)
        size = (scale / _TYPICAL_SCALE).log()[:, None, None].expand_as(z)
        extra = [mask * 2 - 0.5, z, relief, size]
        focal = distance / self.profile.pixel
        out = self.unet(image_features(colour, depth, coverage, focal, extra, self.unet.dtype))

        channels = sum(self._channels)
        members = out.shape[1] // (len(LAYERS) * channels)
        out = out.permute(0, 2, 3, 1).reshape(len(out), -1, members, len(LAYERS), channels)
        out = out.permute(0, 2, 3, 1, 4).flatten(0, 1).float()
        logits, across, along, trust, log_radii, log_errors, traits, attention = out.split(
            self._channels, dim=-1
        )

        # The measured depth bypasses the network, which only says which of a cell's pixels to
        # take it from and how far to trust it.
        planes = torch.stack([z, (mask + self.off_mask_prior) * coverage])
        by_cell = F.pixel_unshuffle(planes[:, :, None], self.profile.stride).flatten(3).mT
        depths, priors = by_cell.contiguous().repeat_interleave(members, dim=1)[:, :, None]
        weights = (2 * attention).clamp(-_ATTENTION_LIMIT, _ATTENTION_LIMIT).exp() * priors
        measured = (weights * depths).sum(-1, keepdim=True) / (weights.sum(-1, keepdim=True) + 1e-6)
        voted_z = measured * (trust + 1).sigmoid() + _ALONG_GAIN * along

        typical = constant(self.typical_radii, out.device)[:, None, None]
        voted_uv = cell_centres(self.profile, out.device) + across * typical
        return Votes(
            logits=logits[..., 0] + _PRIOR_LOGIT,
            positions=torch.cat([voted_uv, voted_z], dim=-1),
            log_radii=(_RADIUS_GAIN * log_radii + typical.log())[..., 0],
            log_errors=(log_errors + _PRIOR_LOG_ERROR).clamp(*_LOG_ERROR_RANGE),
            traits=traits,
        )
