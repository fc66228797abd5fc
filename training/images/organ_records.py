"""What the linker learns from: the organs that a segmenter finds in each scene, and their truth."""

from __future__ import annotations

from itertools import islice
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from pcc_ensemble_ros.cropping.organs import Ballot, count_organs
from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.networks.linker import A_FRUIT, KINDS, NOTHING, ORGAN_WIDTHS
from pcc_ensemble_ros.networks.members import load_network, profile_of
from pcc_ensemble_ros.networks.runner import Runner, TorchRuntime
from pcc_ensemble_ros.networks.segmenter import FRUIT, Segmentation
from pcc_ensemble_ros.resources import find_weights
from pcc_ensemble_ros.settings import CropSettings, EnsembleSettings

from .records import Records, as_batch, restore_image
from .scenes import DEEPEST, scene_dtype

_MOST_ORGANS = 320
_SHARD_SCENES = 2000
_FEWEST_ORGANS = 2
_LEAST_TRUE = 0.3  # share of an organ's votes that must have been for something
ORGAN_RECORD = np.dtype(
    [
        ("count", "u2"),
        ("fruit_only", "?"),
        ("organs", "f4", (_MOST_ORGANS, sum(ORGAN_WIDTHS))),
        ("kinds", "u1", (_MOST_ORGANS,)),
        ("trusses", "u1", (_MOST_ORGANS,)),  # from 1, and 0 for none
    ]
)


def _truth(scene: np.void, layer: int, ballot: Ballot, count: int) -> tuple[np.ndarray, np.ndarray]:
    """(count,) the kind and the truss that most of each organ's votes should have been for."""
    cells, weights, organs = (column.numpy() for column in ballot)
    true_weights = weights * scene["shares"][..., layer].flat[cells] / 255

    def commonest(labels: np.ndarray, choices: int) -> np.ndarray:
        tally = np.bincount(organs * choices + labels, true_weights, (count + 1) * choices)
        return tally.reshape(-1, choices)[:count].argmax(1)

    kinds = A_FRUIT if layer == FRUIT else commonest(scene["stalk_kinds"].flat[cells], KINDS)
    true, cast = (np.bincount(organs, each, count + 1)[:count] for each in (true_weights, weights))
    real = true > _LEAST_TRUE * cast
    trusses = commonest(scene["owners"][..., layer].flat[cells], 256)
    return np.where(real, kinds, NOTHING), trusses * real


def _organ_record(
    rng: np.random.Generator, scene: np.void, segmenter: Runner, focal: float
) -> np.ndarray:
    images = {name: np.array(scene[name]) for name in ("colour", "depth", "coverage")}
    batch = as_batch(rng, [images])
    raster = restore_image(batch, DEEPEST, batch["coverage"])
    found = Segmentation(*segmenter(raster.colour, raster.depth, raster.coverage))
    cx, cy = scene["principal_point"].tolist()
    projection = torch.tensor([[focal, 0, cx], [0, focal, cy], [0, 0, 1]])
    organs, ballots = count_organs(found, raster, projection, CropSettings.max_range)
    fruits = int(organs.is_fruit.sum())
    counts = fruits, len(organs.radii) - fruits
    truths = [_truth(scene, layer, ballots[layer], count) for layer, count in enumerate(counts)]

    record = np.zeros((), ORGAN_RECORD)
    kept = organs.centres[:, 2].argsort()[:_MOST_ORGANS].numpy()
    kinds, trusses = map(np.concatenate, zip(*truths, strict=True))
    record["count"] = len(kept)
    record["fruit_only"] = scene["fruit_only"]
    record["organs"][: len(kept)] = organs.packed()[kept]
    record["kinds"][: len(kept)] = kinds[kept]
    record["trusses"][: len(kept)] = trusses[kept]
    return record


@torch.inference_mode()
def make_organ_data(segmenter: str, data: Path, output: Path) -> None:
    """From the scene records in `data`. A second run makes only the shards that are missing."""
    checkpoint = load_network(find_weights(segmenter), ["segmenter"], "not a segmenter")
    profile = profile_of([checkpoint])
    runner = TorchRuntime.of(EnsembleSettings(device="cpu")).load([checkpoint])
    scenes = Records(data, "scenes", scene_dtype(profile))
    for shard, first in enumerate(tqdm(range(0, len(scenes), _SHARD_SCENES), "shards")):
        path = output / f"organs_{shard:04}.npy"
        if path.exists():
            continue
        rng = np.random.default_rng(shard)
        chosen = (s for s in islice(scenes, first, first + _SHARD_SCENES) if s["has_organs"])
        records = [_organ_record(rng, scene, runner, profile.focal) for scene in chosen]
        if useful := [record for record in records if record["count"] >= _FEWEST_ORGANS]:
            with replacing(path) as scratch:
                np.save(scratch, np.stack(useful))
