"""Tells from a folder's files which kind of data set it holds."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pcc_ensemble_ros.errors import InputError

from ..recipe import Reading
from . import benchmarks, folders
from .arrays import read_arrays
from .pairs import POINTS, Pairs, in_unit_sphere
from .samples import Sample, read_samples


@dataclass(frozen=True)
class Dataset:
    root: Path
    layout: str
    normalisation: str
    unit: str
    cropped: bool = False  # its inputs are cut from its whole shapes, in the unit sphere
    samples: Callable[[Path, str], list[Sample]] | None = None
    true_points: int | None = None

    def holds_trusses(self) -> bool:
        """Whether it is the simulator's, so that trussnet can read the fruit of its like."""
        return self.samples is None and set(self.read("validation").categories) == {"truss"}

    def read(self, split: str) -> Pairs:
        """`train`, `validation` or `test`."""
        if self.samples is None:
            paths = sorted(self.root.glob(f"{split}*.npz"))
            pairs = read_arrays(paths) if paths else None
        else:
            samples = self.samples(self.root, split)
            samples = [s._replace(partials=()) for s in samples] if self.cropped else samples
            pairs = read_samples(samples, split, self.true_points) if samples else None
        if not pairs:
            raise InputError(
                f"{self.root}, read as {self.layout}, has nothing in its {split} split"
            )
        return (
            Pairs(pairs.categories, in_unit_sphere(pairs.complete), None) if self.cropped else pairs
        )


def _recognise(root: Path, novel: bool) -> Dataset:
    as_given = partial(Dataset, root, normalisation="none", unit="the data set's units")
    if (root / "train_test_split").is_dir():
        samples = partial(benchmarks.shapenet_part, novel=novel)
        return as_given("ShapeNet-Part", cropped=True, samples=samples, true_points=POINTS)
    if novel:
        raise InputError(f"'data.novel' is for ShapeNet-Part, and {root} has no train_test_split")
    if any(root.glob("train*.npz")):
        return Dataset(root, "arrays of pairs", "camera", "metres")
    if (root / "train.list").is_file():
        return as_given("Completion3D", samples=benchmarks.completion3d)
    if benchmarks.is_pcn(root):
        return as_given("PCN", samples=benchmarks.pcn)
    if any((root / at / side).is_dir() for at in ("", "train") for side in ("partial", "complete")):
        return Dataset(
            root, "a folder of pairs", "sphere", "the files' units", samples=folders.own_pairs
        )
    if any(root.glob("views_*.npy")):
        raise InputError(f"{root} holds trussnet's records; make pairs with the field-data command")
    if any((root / name).is_dir() for name in ("train", "bboxes")):
        raise InputError(f"{root} has splits or boxes, but no index or truth that training can use")
    return as_given(
        "a folder of whole shapes", cropped=True, samples=folders.whole_shapes, true_points=POINTS
    )


def open_dataset(root: Path, reading: Reading) -> Dataset:
    if not root.is_dir():
        raise InputError(f"the data folder {root} does not exist")
    dataset = _recognise(root, reading.novel)
    if dataset.cropped or reading.crop_shapes:
        dataset = replace(dataset, cropped=True, normalisation="none", unit="shape radii")
    if reading.normalisation != "auto":
        dataset = replace(dataset, normalisation=reading.normalisation)
    return dataset
