"""Trains all members of an ensemble, and writes its file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.networks.registry import LEARNERS

from ..datasets.layouts import open_dataset
from ..recipe import Recipe
from .jobs import Cluster, train_all
from .run_folder import WEIGHTS


def write_definition(path: Path, values: Mapping[str, Any], comment: str) -> Path:
    with replacing(path) as scratch:
        scratch.write_text(f"# {comment}\n{yaml.safe_dump(dict(values), sort_keys=False)}")
    return path


def train_ensemble(
    recipes: Mapping[str, Recipe], members: int, data: Path, folder: Path, cluster: Cluster
) -> Path:
    """`members` runs of each named recipe, with consecutive seeds."""
    if unfit := [recipe.network for recipe in recipes.values() if recipe.network not in LEARNERS]:
        raise InputError(f"a {unfit[0]} completes nothing, so it cannot be a member")
    runs = {
        folder / f"{name}_{seed}": replace(recipe, seed=seed)
        for name, recipe in recipes.items()
        for seed in range(recipe.seed, recipe.seed + members)
    }
    train_all(runs, data, folder / "logs", cluster)
    values: dict[str, Any] = {"members": [f"{run.name}/{WEIGHTS}" for run in runs]}
    first = next(iter(recipes.values()))
    if first.takes_pairs and not open_dataset(data, first.data).holds_trusses():
        values["fruit_from"] = []
    path = folder / "ensemble.yaml"
    # A file that is there may have been edited since: only its members are ours to change.
    kept = yaml.safe_load(path.read_bytes()) if path.exists() else {}
    values = values | kept | {"members": values["members"]}
    return write_definition(path, values, "Give this file to --ensemble.")
