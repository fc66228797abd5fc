"""The files of each split of a user's own folder."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud_files import CLOUD_SUFFIXES

from .samples import Sample

# Among a data set's files, these are notes and lists far more often than clouds.
_NOTES = {".txt", ".tsv", ".asc"}
_SUFFIXES = {*CLOUD_SUFFIXES, ".h5"} - _NOTES
_HELD_OUT = {"validation": 0.1, "test": 0.1}


def files_under(folder: Path, suffixes: Collection[str] = _SUFFIXES) -> dict[Path, Path]:
    """By their path within the folder, less the suffix."""
    files: dict[Path, Path] = {}
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in suffixes and not path.name.startswith("."):
            name = path.relative_to(folder).with_suffix("")
            if files.setdefault(name, path) != path:
                raise InputError(f"{files[name]} and {path} have one name; remove either")
    return files


def category_of(name: Path) -> str:
    return name.parts[0] if len(name.parts) > 1 else "all"


def share_of(names: Collection[Path], split: str) -> list[Path]:
    """A fixed tenth each for validation and test, at least one shape, and the rest to train."""
    order = sorted(names, key=lambda name: hashlib.sha256(name.as_posix().encode()).digest())
    first, second = (max(round(len(order) * share), 1) for share in _HELD_OUT.values())
    chosen = {
        "validation": order[:first],
        "test": order[first : first + second],
        "train": order[first + second :],
    }
    return sorted(chosen[split])


def pairs_in(folder: Path) -> dict[Path, Sample]:
    complete, views = files_under(folder / "complete"), defaultdict(list)
    for name, path in files_under(folder / "partial").items():
        shape = name if name in complete else name.parent
        if shape not in complete:
            raise InputError(f"{path} has no match in {folder / 'complete'}")
        views[shape].append(path)
    for name, path in complete.items():
        if name not in views:
            raise InputError(f"{path} has no match in {folder / 'partial'}")
    return {name: Sample(category_of(name), path, views[name]) for name, path in complete.items()}


def own_pairs(root: Path, split: str) -> list[Sample]:
    if (root / "train").is_dir():
        short = split == "validation" and (root / "val").is_dir()
        return list(pairs_in(root / ("val" if short else split)).values())
    pairs = pairs_in(root)
    return [pairs[name] for name in share_of(pairs, split)]


def whole_shapes(root: Path, split: str) -> list[Sample]:
    files = files_under(root)
    return [Sample(category_of(name), files[name]) for name in share_of(files, split)]
