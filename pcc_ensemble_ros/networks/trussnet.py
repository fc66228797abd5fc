"""Our own learner: every cell of a crop's view votes for the fruit and stem along its ray."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcc_ensemble_ros.networks.features import SHARED_CHANNELS, image_features
from pcc_ensemble_ros.networks.interface import PIXEL, VIEW_HEIGHT, VIEW_WIDTH, Observation
from pcc_ensemble_ros.networks.unet import STRIDE, UNet
from pcc_ensemble_ros.ops.backend import constant

CELL = STRIDE * PIXEL
LAYERS = 3  # the fruit in sight, a fruit hidden behind whatever is in sight, and the stem
CHANNELS = 16 + STRIDE**2
_TYPICAL_RADII = (0.2, 0.2, 0.02)
_DEEPEST = 2.0


class Votes(NamedTuple):
    """(B, LAYERS, cells, ...). Positions are (u, v, z): u and v are where the ray meets z = 0."""

    logits: Tensor
    positions: Tensor
    log_radii: Tensor  # as they appear at z = 0
    log_errors: Tensor  # (..., 2) across and along the ray
    traits: Tensor  # (..., 8) see FRUIT_TRAITS and STEM_TRAITS


FRUIT_TRAITS = (5, 1, 1, 1)  # shape, ripeness, visible share, logit of belonging
STEM_TRAITS = (3, 3, 2)  # direction; logits of main, peduncle and visible; unused


def cell_centres(device: torch.device) -> Tensor:
    """(cells, 2) u and v, row by row."""
    v, u = (
        (torch.arange(side // STRIDE, device=device) + 0.5) * CELL - side * PIXEL / 2
        for side in (VIEW_HEIGHT, VIEW_WIDTH)
    )
    return torch.stack(torch.meshgrid(u, v, indexing="xy"), dim=-1).view(-1, 2)


def in_space(positions: Tensor, log_radii: Tensor, distance: Tensor) -> tuple[Tensor, Tensor]:
    """Undo the perspective in which votes are cast."""
    zoom = 1 + positions[..., 2:] / distance[:, None, None]
    centres = torch.cat([positions[..., :2] * zoom, positions[..., 2:]], dim=-1)
    return centres, log_radii.exp() * zoom[..., 0]


class TrussNet(nn.Module):
    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.unet = UNet(SHARED_CHANNELS + 4, LAYERS * CHANNELS, widths)

    def forward(self, observation: Observation) -> Votes:
        view, distance = observation.view, observation.distance[:, None, None]
        valid = view.depth.sign()
        depth = (view.depth - distance).clamp(-_DEEPEST, _DEEPEST) * valid
        size = (observation.scale / 0.12).log()[:, None, None].expand_as(depth)
        extra = [view.mask * 2 - 0.5, depth, 2 * F.softsign(5 * depth), size]
        out = self.unet(image_features(view, distance / PIXEL, extra, self.unet.dtype))

        members = out.shape[1] // (LAYERS * CHANNELS)
        out = out.permute(0, 2, 3, 1).reshape(len(out), -1, members, LAYERS, CHANNELS)
        out = out.permute(0, 2, 3, 1, 4).flatten(0, 1).float()
        logits, across, along, trust, log_radii, log_errors, traits, attention = out.split(
            [1, 2, 1, 1, 1, 2, 8, STRIDE**2], dim=-1
        )
        # The measured depth bypasses the network, which only says which of a cell's pixels to
        # take it from and how far to trust it.
        planes = torch.stack([depth, (view.mask + 0.05) * view.coverage])
        pixels = F.pixel_unshuffle(planes[:, :, None], STRIDE).flatten(3).mT.contiguous()
        depths, priors = pixels.repeat_interleave(members, dim=1)[:, :, None]
        weights = (2 * attention).clamp(-10, 10).exp() * priors
        measured = (weights * depths).sum(-1, keepdim=True) / (weights.sum(-1, keepdim=True) + 1e-6)
        z = measured * (trust + 1).sigmoid() + 0.3 * along
        typical = constant(_TYPICAL_RADII, out.device)[:, None, None]
        return Votes(
            logits=logits[..., 0] - 2,
            positions=torch.cat([cell_centres(out.device) + across * typical, z], dim=-1),
            log_radii=(0.5 * log_radii + typical.log())[..., 0],
            log_errors=(log_errors - 3).clamp(-7, 1),
            traits=traits,
        )
