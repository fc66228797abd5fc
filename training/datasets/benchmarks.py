"""The files of each split of Completion3D, PCN and ShapeNet-Part."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from pcc_ensemble_ros.errors import InputError

from .folders import pairs_in
from .samples import Sample

NOVEL = {"Bag", "Cap", "Earphone", "Guitar", "Motorbike", "Pistol", "Rocket", "Skateboard"}
_SPLITS = {"train": "train", "validation": "val", "test": "test"}
_PCN_TRAINING_VIEWS = 8
_PCN_INDEXES = "PCN.json", "ShapeNet.json"  # as PoinTr and GRNet name it
_PCN_CATEGORIES = {
    "02691156": "airplane",
    "02933112": "cabinet",
    "02958343": "car",
    "03001627": "chair",
    "03636649": "lamp",
    "04256520": "sofa",
    "04379243": "table",
    "04530566": "watercraft",
}


def _json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error


def _category_names(root: Path) -> dict[str, str]:
    lines = (root / "synsetoffset2category.txt").read_text("utf-8-sig").splitlines()
    return {words[1]: words[0] for words in map(str.split, lines) if len(words) > 1}


def completion3d(root: Path, split: str) -> list[Sample]:
    if split == "test":
        raise InputError("Completion3D publishes no truth for its test split; use validation")
    names, folder = _category_names(root), root / _SPLITS[split]
    return [
        Sample(
            names.get(synset := entry.split("/")[0], synset),
            folder / "gt" / f"{entry}.h5",
            [folder / "partial" / f"{entry}.h5"],
        )
        for entry in folder.with_suffix(".list").read_text("utf-8-sig").split()
    ]


def _pcn_index(root: Path) -> Path | None:
    return next((root / name for name in _PCN_INDEXES if (root / name).is_file()), None)


def is_pcn(root: Path) -> bool:
    """Without an index it looks like a user's pairs, but for its categories: WordNet's numbers."""
    entries = [path for split in _SPLITS.values() for path in (root / split).glob("complete/[!.]*")]
    synsets = {path.name for path in entries}
    return bool(_pcn_index(root) or (synsets and synsets <= _PCN_CATEGORIES.keys()))


def pcn(root: Path, split: str) -> list[Sample]:
    folder = root / _SPLITS[split]
    index = _pcn_index(root)
    if index is None:
        samples = pairs_in(folder).values()
        return [each._replace(category=_PCN_CATEGORIES[each.category]) for each in samples]
    views = _PCN_TRAINING_VIEWS if split == "train" else 1
    try:
        return [
            Sample(
                group.get("taxonomy_name", synset := group["taxonomy_id"]),
                folder / "complete" / synset / f"{name}.pcd",
                [folder / "partial" / synset / name / f"{view:02}.pcd" for view in range(views)],
            )
            for group in _json(index)
            for name in group[_SPLITS[split]]
        ]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{index} is not PCN's index: {error!r}") from error


def shapenet_part(root: Path, split: str, novel: bool) -> list[Sample]:
    """With `novel`, the test split is all of eight categories, and the others have the rest."""
    lists = [split]
    if novel:
        lists = {"train": ["train", "test"], "validation": lists, "test": list(_SPLITS)}[split]
    names, samples = _category_names(root), []
    for listed in lists:
        path = root / "train_test_split" / f"shuffled_{_SPLITS[listed]}_file_list.json"
        for entry in _json(path):
            if entry.count("/") != 2:
                raise InputError(f"{path} lists {entry!r}, which is not folder/synset/id")
            _, synset, name = entry.split("/")
            samples.append(
                Sample(names.get(synset, synset), root / synset / "points" / f"{name}.pts")
            )
    return [s for s in samples if not novel or (s.category in NOVEL) == (split == "test")]
