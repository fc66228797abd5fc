"""Batches and losses for the segmenter."""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.networks.segmenter import EMBEDDING_UNIT, embed, pair_evidence

from ..images.records import Batch, as_batch, recolour, restore_image
from ..images.scenes import DEEPEST, HEIGHT, SCENE_RECORD, WIDTH
from .unet import UNetTask

_WINDOW = np.array([128, 160])
_PAIRED_PIXELS = 128
_PAIR_REACH = 0.07
_FARTHEST = 1.5  # metres; a truss beyond it is a few pixels, and counts neither way
_IMAGES = "colour", "coverage", "depth", "parts"


def _near_truss(parts: np.ndarray, stored_depth: np.ndarray) -> np.ndarray:
    return (parts > 0) & (stored_depth < _FARTHEST / DEEPEST * np.iinfo(stored_depth.dtype).max)


def _window(rng: np.random.Generator, record: np.void) -> dict[str, np.ndarray]:
    """A mirrored window of a record, usually on a truss, and some of its truss pixels."""
    room = np.array([HEIGHT, WIDTH]) - _WINDOW
    corner = rng.integers(room + 1)
    truss_pixels = (
        np.argwhere(_near_truss(record["parts"][::4, ::4], record["depth"][::4, ::4])) * 4
    )
    if len(truss_pixels) and rng.random() < 0.7:
        corner = (rng.choice(truss_pixels) - _WINDOW // 2 + rng.integers(-40, 40, 2)).clip(0, room)
    window = tuple(map(slice, corner, corner + _WINDOW))
    down, across = rng.choice([-1, 1], 2)
    sample = {name: record[name][window][::down, ::across] for name in _IMAGES}
    centre = record["principal_point"] - corner[::-1]
    mirrored = np.where([across < 0, down < 0], _WINDOW[::-1] - 1 - centre, centre)
    candidates = np.flatnonzero(_near_truss(sample["parts"], sample["depth"]))
    return sample | {
        "principal_point": mirrored.astype(np.float32),
        "anchors": record["anchors"] * np.array([across, down, 1], np.float32),
        "trusses": record["trusses"],
        "is_fruit": record["is_fruit"],
        "pixels": rng.choice(candidates if len(candidates) else np.zeros(1, int), _PAIRED_PIXELS),
    }


class SegmenterTask(UNetTask):
    normalisation = "metres"
    record_kind = "scenes"
    record_dtype = staticmethod(lambda _: SCENE_RECORD)

    def losses(self, network: nn.Module, step: int) -> dict[str, Tensor]:
        rng, count = self.randomness(step), self.recipe.batch
        samples = [_window(rng, record) for record in self._records.draw(rng, count)]
        batch = as_batch(samples, self.device)
        parts = batch["parts"].long()
        is_truss = (parts > 0).float()
        raster = recolour(rng, restore_image(batch, DEEPEST, is_truss))
        found = network(raster.colour, raster.depth, raster.coverage)

        counted = 1 - is_truss * (raster.depth > _FARTHEST)
        valid = raster.depth.sign() * counted
        is_fruit = batch["is_fruit"].gather(1, parts.flatten(1)).view_as(parts).float()
        # Far fruit and thin stems have few pixels, but matter as much as near fruit.
        weight = valid + is_truss * (2 * raster.depth.clamp_max(1.2) + 2.5 * (1 - is_fruit))
        weight *= counted
        fruit_share, seen = F.avg_pool2d(
            torch.stack([is_fruit * valid, valid]), self.profile.stride
        )
        cross_entropy = F.binary_cross_entropy_with_logits
        return {
            "truss": 10 * cross_entropy(found.truss, is_truss, weight),
            "fruit": 10 * cross_entropy(found.fruit, fruit_share / (seen + 1e-6), seen),
            **_grouping_losses(batch, raster.depth, found.offsets, self.profile),
        }


def _grouping_losses(
    batch: Batch, depth: Tensor, offsets: Tensor, profile: Profile
) -> dict[str, Tensor]:
    images = torch.arange(len(depth), device=depth.device)[:, None]
    rows, columns = batch["pixels"] // depth.shape[2], batch["pixels"] % depth.shape[2]
    parts = batch["parts"][images, rows, columns].long()
    z = depth[images, rows, columns].clamp_min(0.1)[..., None]
    pixels = torch.stack([columns, rows], dim=-1) - batch["principal_point"][:, None]
    points = torch.cat([pixels * z / profile.focal, z], dim=-1)
    embeddings = embed(points, offsets[images, rows // profile.stride, columns // profile.stride])
    misses = (embeddings[..., :3] - batch["anchors"][images, parts] / EMBEDDING_UNIT).abs().sum(-1)

    evidence, closeness = pair_evidence(points, embeddings, _PAIR_REACH)
    trusses = batch["trusses"][images, parts]
    together = (trusses[:, None] == trusses[..., None]).float()
    weight = (closeness + 0.02) * (parts > 0)[..., None] * (2 - together)
    pairs = F.binary_cross_entropy_with_logits(evidence, together, weight, reduction="sum")
    return {"anchor": 0.3 * (misses * (parts > 0)).mean(), "pairs": 4 * pairs / (weight.sum() + 1)}
