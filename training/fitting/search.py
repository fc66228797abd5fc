"""Optuna's search for a learning rate and weight decay, by validation Chamfer distance."""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from pcc_ensemble_ros.errors import InputError, needed
from pcc_ensemble_ros.schema import setting

from ..recipe import Recipe
from .ensembles import write_definition
from .run_folder import claimed, read_log
from .trainer import DivergedError, train


@dataclass(frozen=True)
class Search:
    trials: int = setting(20, "Runs in all, counting those of earlier calls.", low=1)
    trial_steps: int = setting(500, "The length of each.", low=1)
    learning_rates: tuple[float, float] = setting((1e-5, 2e-2), "Its range.", low=1e-12)
    weight_decays: tuple[float, float] = setting((1e-6, 1e-1), "Its range.", low=1e-12)


def search(plan: Search, recipe: Recipe, data: Path, folder: Path, device: torch.device) -> Path:
    """Search, or go on searching. Returns the recipe with the best values, as a preset."""
    if not recipe.takes_pairs:
        raise InputError(f"the search needs a validation split, and a {recipe.network} has none")
    optuna, short = needed("optuna"), replace(recipe, steps=plan.trial_steps, epochs=0)

    def error_of(trial: Any) -> float:
        rate = trial.suggest_float("learning_rate", *sorted(plan.learning_rates), log=True)
        decay = trial.suggest_float("weight_decay", *sorted(plan.weight_decays), log=True)
        run = folder / f"trial_{trial.number}"
        try:
            train(replace(short, learning_rate=rate, weight_decay=decay), data, run, device)
        except DivergedError:
            return math.inf
        return float(min(entry["validation"] for entry in read_log(run)))

    with claimed(folder, short):
        journal = optuna.storages.journal.JournalFileBackend(str(folder / "trials.log"))
        storage = optuna.storages.JournalStorage(journal)
        study = optuna.create_study(storage=storage, study_name="search", load_if_exists=True)
        study.sampler = optuna.samplers.TPESampler(seed=recipe.seed + len(study.trials))
        done = sum(trial.value is not None for trial in study.trials)
        study.optimize(error_of, max(plan.trials - done, 0))
    if math.isinf(study.best_value):
        raise InputError("every trial diverged; lower --learning-rates")
    best = json.loads(json.dumps(asdict(replace(recipe, **study.best_params))))
    comment = f"The best trial's validation Chamfer distance was {study.best_value:.4g}."
    return write_definition(folder / "best.yaml", best, comment)
