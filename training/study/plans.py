"""What a study trains and scores."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.resources import find_preset
from pcc_ensemble_ros.schema import load, read_yaml, setting
from pcc_ensemble_ros.settings import PoolCriterion

from ..recipe import Recipe, Strategy, load_recipe

THESIS_CRITERIA: tuple[PoolCriterion, ...] = "aggregation", "uniform", "performance"


@dataclass(frozen=True)
class Plan:
    kind: Literal["ensembles", "ablation"]
    learners: dict[str, Any]  # by name: a preset, or {preset: ..., and changes to it}
    changes: dict[str, Any] = field(default_factory=dict)  # to every recipe
    split: Literal["validation", "test"] = "validation"
    most: int = setting(0, "Above 0, score only this many pairs.", low=0)
    threshold: float = setting(0.01, "The F-score's.", low=0)

    def recipes(self) -> dict[str, Recipe]:
        recipes = {}
        for name, entry in self.learners.items():
            changes = dict(entry) if isinstance(entry, dict) else {"preset": entry}
            if not str(name).replace("-", "_").isidentifier() or "preset" not in changes:
                raise InputError(f"the learner {name!r} needs a plain name and a preset")
            recipes[name] = load_recipe(str(changes.pop("preset")), self.changes | changes)
            if not recipes[name].takes_pairs or recipes[name].network == "combiner":
                raise InputError(f"the learner {name!r} is not a point network")
        if len({recipe.data for recipe in recipes.values()}) != 1:
            raise InputError("a plan needs learners, all with the same 'data' settings")
        return recipes


@dataclass(frozen=True)
class EnsemblePlan(Plan):
    members: int = setting(10, "Of each learner under each strategy.", low=1)
    more_members: dict[str, Any] = field(default_factory=dict)  # for some learners
    strategies: tuple[Strategy, ...] = ("random_initialisation", "bagging")
    homogeneous: tuple[int, ...] = setting((3, 6, 10), "Sizes.", low=2)
    heterogeneous: tuple[int, ...] = setting((3, 6), "Sizes.", low=2)
    our_criteria: tuple[PoolCriterion, ...] = ("voting", "fusion", "consensus")  # on the largest
    points: int = setting(2048, "The equal count.", low=1)

    def __post_init__(self) -> None:
        for name, count in self.more_members.items():
            if name not in self.learners or not isinstance(count, int) or count < 1:
                raise InputError("'more_members' must give a count for some of the learners")


@dataclass(frozen=True)
class AblationPlan(Plan):
    emd_points: int = setting(1024, "Points that the EMD pairs up.", 0, 8192)


def load_plan(name_or_path: str) -> EnsemblePlan | AblationPlan:
    path = find_preset("studies", name_or_path)
    return (
        load(AblationPlan, path)
        if read_yaml(path).get("kind") == "ablation"
        else load(EnsemblePlan, path)
    )
