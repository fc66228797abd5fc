"""Fixed-size training records on disk, and images as they are stored in them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
import yaml
from torch import Tensor

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.networks.migration import FORMAT_1_PROFILE
from pcc_ensemble_ros.networks.observation import Observation
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.ops.rasterize import Raster
from pcc_ensemble_ros.schema import load
from pcc_ensemble_ros.simulation.lighting import LAMPS

from ..bagging import sample_pool

Batch = dict[str, Tensor]
_DEPTH_STEPS = 65535
_DEPTH_BEYOND = 4.0  # normalised units stored behind a view's middle
_GROW_LIGHTS = np.array([gains for name, gains in LAMPS.items() if name != "white"])
_UNDER_LAMPS = 0.2  # of the images
_OVEREXPOSED = 0.08
_PROFILE = "profile.yaml"


def image_fields(height: int, width: int) -> list[tuple[str, str, tuple[int, ...]]]:
    size = height, width
    return [("colour", "u1", (*size, 3)), ("coverage", "u1", size), ("depth", "u2", size)]


def store_image(record: np.ndarray, raster: Raster, index: int, deepest: float) -> None:
    record["colour"] = (raster.colour[index] * 255).round()
    record["coverage"] = (raster.coverage[index] * 255).round()
    record["depth"] = ((raster.depth[index] / deepest).clamp_max(1) * _DEPTH_STEPS).round()


def restore_image(batch: Batch, deepest: Tensor | float, mask: Tensor) -> Raster:
    """Under the batch's tints."""
    depth = batch["depth"].float() * (deepest / _DEPTH_STEPS)
    colour = (batch["colour"] / 255).flatten(1, 2) @ batch["tints"]
    return Raster(
        colour.clamp_(0, 1).view_as(batch["colour"]), depth, batch["coverage"] / 255, mask
    )


def store_observation(record: np.ndarray, observation: Observation) -> None:
    """The first of its views."""
    record["distance"] = distance = float(observation.distance[0])
    record["scale"] = float(observation.scale[0])
    record["mask"] = (observation.view.mask[0] * 255).round()
    store_image(record, observation.view, 0, distance + _DEPTH_BEYOND)


def restore_observation(batch: Batch) -> Observation:
    deepest = batch["distance"][:, None, None] + _DEPTH_BEYOND
    view = restore_image(batch, deepest, batch["mask"] / 255)
    return Observation(view, batch["distance"], batch["scale"])


def _tints(rng: np.random.Generator, count: int) -> np.ndarray:
    """(count, 3, 3) another exposure, white balance and saturation, and at times a grow light."""
    grey = np.full((3, 3), 1 / 3)
    saturation = grey + (np.eye(3) - grey) * rng.uniform(0.8, 1.25, (count, 1, 1))
    gains = np.exp(rng.normal(size=(count, 3)) * 0.04 + rng.normal(0.03, 0.14, (count, 1)))
    lamps = rng.choice(_GROW_LIGHTS, count) ** rng.uniform(0.5, 1.15, (count, 1))
    gains *= np.where(rng.random((count, 1)) < _UNDER_LAMPS, lamps, 1)
    overexposure = rng.uniform(1.3, 2.3, (count, 1))
    gains *= np.where(rng.random((count, 1)) < _OVEREXPOSED, overexposure, 1)
    return (saturation * gains[:, None]).astype(np.float32)


def as_batch(rng: np.random.Generator, samples: list[dict[str, np.ndarray]]) -> Batch:
    """With a tint for each image."""
    stacked = {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}
    stacked["tints"] = _tints(rng, len(samples))
    return {name: torch.from_numpy(array) for name, array in stacked.items()}


def read_profile(folder: Path) -> Profile:
    """That of a folder's records. Before folders stated one, there was only format 1's."""
    return load(Profile, folder / _PROFILE) if (folder / _PROFILE).exists() else FORMAT_1_PROFILE


def claim_folder(folder: Path, profile: Profile) -> None:
    """State the profile of the records to come, unless the folder holds records of another."""
    if any(folder.glob("*.npy")) and read_profile(folder) != profile:
        raise InputError(f"{folder} holds records of another profile; choose another --output")
    with replacing(folder / _PROFILE) as scratch:
        scratch.write_text(yaml.safe_dump(asdict(profile)))


def _starts_like(dtype: np.dtype, stored: np.dtype) -> bool:
    """Records gain fields only at their end, and in one that lacks them those read as zero."""
    return bool(stored.names) and stored.descr == dtype.descr[: len(stored.descr)]


class Records:
    """The records of one kind in a data folder, mapped rather than read."""

    def __init__(self, folder: Path, kind: str, dtype: np.dtype, bag: int | None = None) -> None:
        """With the seed `bag`, draws come from one bootstrap sample of each shard."""
        self._dtype = dtype
        self._shards = []
        for path in sorted(folder.glob(f"{kind}_*.npy")):
            try:
                shard = np.load(path, mmap_mode="r")
            except (ValueError, EOFError) as error:
                raise InputError(f"{path} is damaged; delete it and make the data again") from error
            if not _starts_like(dtype, shard.dtype):
                raise InputError(f"{path} does not hold {kind} records")
            self._shards.append(shard)
        if not self._shards:
            raise InputError(f"{folder} holds no {kind} records; make them with the data command")
        self._rows = [sample_pool(len(shard), bag, i) for i, shard in enumerate(self._shards)]

    def __len__(self) -> int:
        return sum(map(len, self._shards))

    def draw(self, rng: np.random.Generator, count: int) -> list[np.void]:
        sizes = np.array([len(shard) for shard in self._shards])
        shards = rng.choice(len(sizes), count, p=sizes / sizes.sum())
        return [self._read(i, self._rows[i][rng.integers(len(self._rows[i]))]) for i in shards]

    def __iter__(self) -> Iterator[np.void]:
        for index, shard in enumerate(self._shards):
            yield from (self._read(index, row) for row in range(len(shard)))

    def _read(self, shard: int, row: int) -> np.void:
        stored = self._shards[shard][row]
        if stored.dtype == self._dtype:
            return stored
        return np.frombuffer(stored.tobytes().ljust(self._dtype.itemsize, b"\0"), self._dtype)[0]
