"""Batches and losses for the segmenter."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.networks.segmenter import (
    EMBEDDING_UNIT,
    FRUIT,
    LAYERS,
    MAIN_STEM,
    STALK,
    STALK_KINDS,
    OrganVotes,
    Segmentation,
    embed,
    pair_evidence,
)
from pcc_ensemble_ros.ops.backend import constant

from ..images.records import Batch, as_batch, restore_image
from ..images.scenes import DEEPEST, scene_dtype
from ..images.windows import FARTHEST, training_window
from .unet import UNetTask

LOSS_WEIGHTS = {
    "truss": 10.0,
    "fruit": 15.0,
    "anchor": 0.2,
    "pairs": 2.5,
    "stalks": 20.0,
    "centre": 1.2,
    "radius": 1.5,
    "likelihood": 0.15,
    "joint": 10.0,
    "ripeness": 1.0,
    "stalk_place": 0.12,
    "stalk_traits": 0.3,
}
_PRESENCE_BY_KIND = 0.6, 3.0, 1.0  # main stem, peduncle, rachis
_VOTES_BY_KIND = 0.4, 2.5, 1.0
_PAIR_REACH = 0.07
_LEAST_SHARE = 0.1  # of a cell, for its vote to have a target
_WORST_CENTRE = 3  # radii of error, beyond which a vote is no worse
_CALYX_REACH = 9  # pixels around a photograph's fruit that may be its calyx or stalk
_CALYX_WEIGHT = 0.2
_PHOTOGRAPH_WEIGHT = 0.4  # of the votes for its fruit, whose places are a guess
# The usual sums of the votes' weights in a window, by which losses stay near 1.
_USUAL_FRUIT_WEIGHT = 60
_USUAL_STALK_WEIGHT = 60

_cross_entropy = F.binary_cross_entropy_with_logits


class SegmenterTask(UNetTask):
    normalisation = "metres"
    record_kind = "scenes"
    record_dtype = staticmethod(scene_dtype)

    def batch(self, step: int) -> Batch:
        rng = self.randomness(step)
        records = self._records.draw(rng, self.recipe.batch)
        batch = as_batch(rng, [training_window(rng, each, self.profile.stride) for each in records])
        near = _as_votes(batch["targets"]).depth < FARTHEST
        voting = (batch["shares"] > 255 * _LEAST_SHARE) & near
        return batch | {f"voters_{layer}": voting[..., layer].nonzero() for layer in LAYERS}

    def losses(self, network: nn.Module, step: int) -> dict[str, Tensor]:
        batch = self.batches(step)
        stride = self.profile.stride
        raster = restore_image(batch, DEEPEST, (batch["parts"] > 0).float())
        found = network(raster.colour, raster.depth, raster.coverage)
        losses = {
            **_pixel_losses(batch, raster.depth, found, stride),
            **_grouping_losses(batch, raster.depth, found.offsets, self.profile),
            **_fruit_losses(batch, found, self.profile.focal),
            **_stalk_losses(batch, raster.depth, found, self.profile),
        }
        return {name: LOSS_WEIGHTS[name] * loss for name, loss in losses.items()}


def _pixel_losses(batch: Batch, depth: Tensor, found: Segmentation, stride: int) -> Batch:
    parts = batch["parts"].long()
    is_truss = (parts > 0).float()
    counted = 1 - is_truss * (depth > FARTHEST)
    valid = depth.sign() * counted
    is_fruit = batch["is_fruit"].gather(1, parts.flatten(1)).view_as(parts).float()
    # Far fruit and thin stems have few pixels, but matter as much as near fruit.
    weight = (valid + is_truss * (2 * depth.clamp_max(1.2) + 2.5 * (1 - is_fruit))) * counted
    rows = F.avg_pool2d(is_fruit, (1, _CALYX_REACH), 1, (0, _CALYX_REACH // 2))
    around = F.avg_pool2d(rows, (_CALYX_REACH, 1), 1, (_CALYX_REACH // 2, 0))
    doubtful = batch["fruit_only"][:, None, None] & (around > is_fruit)
    weight *= torch.where(doubtful, _CALYX_WEIGHT, 1)

    fruit_share, seen = F.avg_pool2d(torch.stack([is_fruit * valid, valid]), stride)
    return {
        "truss": _cross_entropy(found.truss, is_truss, weight),
        "fruit": _cross_entropy(found.fruit, fruit_share / (seen + 1e-6), seen),
    }


def _grouping_losses(batch: Batch, depth: Tensor, offsets: Tensor, profile: Profile) -> Batch:
    images = torch.arange(len(depth), device=depth.device)[:, None]
    rows = batch["pixels"] // depth.shape[2]
    columns = batch["pixels"] % depth.shape[2]
    parts = batch["parts"][images, rows, columns].long()
    known = (parts > 0) & ~batch["fruit_only"][:, None]
    z = depth[images, rows, columns].clamp_min(0.1)[..., None]
    pixels = torch.stack([columns, rows], dim=-1) - batch["principal_point"][:, None]
    points = torch.cat([pixels * z / profile.focal, z], dim=-1)
    embeddings = embed(points, offsets[images, rows // profile.stride, columns // profile.stride])
    misses = (embeddings[..., :3] - batch["anchors"][images, parts] / EMBEDDING_UNIT).abs().sum(-1)

    evidence, closeness = pair_evidence(points, embeddings, _PAIR_REACH)
    trusses = batch["trusses"][images, parts]
    together = (trusses[:, None] == trusses[..., None]).float()
    weight = (closeness + 0.02) * known[..., None] * (2 - together)
    pairs = _cross_entropy(evidence, together, weight, reduction="sum")
    return {"anchor": (misses * known).mean(), "pairs": pairs / (weight.sum() + 1)}


def _as_votes(targets: Tensor) -> OrganVotes:
    """A target lacks only the error."""
    return OrganVotes.of(F.pad(targets, (0, 1)))


def _voting(
    batch: Batch, found: Segmentation, layer: int
) -> tuple[tuple[Tensor, ...], OrganVotes, OrganVotes]:
    """The cells that should vote in a layer, their votes, and their targets."""
    cells = batch[f"voters_{layer}"].unbind(1)
    votes = OrganVotes.of(found.votes[cells][:, layer])
    return cells, votes, _as_votes(batch["targets"][cells][:, layer])


def _misses(votes: OrganVotes, true: OrganVotes, focal: float) -> tuple[Tensor, Tensor, Tensor]:
    """(n,) metres across the ray and along it, and their Laplace negative log-likelihood."""
    across = ((votes.across - true.across).square().sum(1) + 1e-4).sqrt() * true.depth / focal
    along = (votes.depth - true.depth).abs()
    return across, along, (across + along / 2) / votes.log_error.exp() + votes.log_error


def _fruit_losses(batch: Batch, found: Segmentation, focal: float) -> Batch:
    cells, votes, true = _voting(batch, found, FRUIT)
    simulated = ~batch["fruit_only"][cells[0]]
    # A large fruit casts many votes and a small one few; this evens them out in part.
    weight = batch["shares"][cells][:, FRUIT] / 255 * 4 / true.log_radius.exp().clamp_min(4)
    weight *= torch.where(simulated, 1, _PHOTOGRAPH_WEIGHT) / _USUAL_FRUIT_WEIGHT
    weight /= len(found.fruit)
    across, along, likelihood = _misses(votes, true, focal)
    radii = true.log_radius.exp() * true.depth / focal
    ripeness = found.ripeness[cells] - batch["ripeness"][cells] / 255
    return {
        "centre": weight @ ((across + along / 2) / radii).clamp_max(_WORST_CENTRE),
        "radius": weight @ (votes.log_radius - true.log_radius).abs(),
        "likelihood": weight @ likelihood,
        "joint": (weight * simulated) @ (votes.vector - true.vector).abs().sum(1),
        "ripeness": (weight * simulated) @ ripeness.abs(),
    }


def _stalk_losses(batch: Batch, depth: Tensor, found: Segmentation, profile: Profile) -> Batch:
    kinds = batch["stalk_kinds"].long()
    shares = batch["shares"][..., STALK, None] / 255
    known = (batch["has_organs"] & ~batch["fruit_only"])[:, None, None]
    seen = F.max_pool2d(depth.sign(), profile.stride)
    counted = (seen * known)[..., None] * constant(_PRESENCE_BY_KIND, depth.device)
    presence = _cross_entropy(found.stalks, F.one_hot(kinds, len(STALK_KINDS)) * shares, counted)

    cells, votes, true = _voting(batch, found, STALK)
    weight = (
        shares[cells][:, 0] * seen[cells] * constant(_VOTES_BY_KIND, depth.device)[kinds[cells]]
    )
    weight /= _USUAL_STALK_WEIGHT * len(depth)
    turned = (votes.vector - true.vector).abs().sum(1)
    reversed_turn = (votes.vector + true.vector).abs().sum(1)
    # Which end of a main stem is its root often does not show.
    turned = torch.where(kinds[cells] == MAIN_STEM, turned.minimum(reversed_turn), turned)
    return {
        "stalks": len(STALK_KINDS) * presence,
        "stalk_place": weight @ _misses(votes, true, profile.focal)[2],
        "stalk_traits": weight @ (turned + 2 * (votes.log_radius - true.log_radius).abs()),
    }
