"""Completes the pairs of a data set with point networks, and scores them by category."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.evaluation.cloud_metrics import compare, formulas
from pcc_ensemble_ros.evaluation.tables import markdown
from pcc_ensemble_ros.networks.definition import load_definition
from pcc_ensemble_ros.networks.members import load_members
from pcc_ensemble_ros.networks.runner import TorchRuntime
from pcc_ensemble_ros.schema import setting
from pcc_ensemble_ros.settings import EnsembleSettings, PoolCriterion
from pcc_ensemble_ros.surface.criteria import combine
from pcc_ensemble_ros.surface.pool import Pool
from pcc_ensemble_ros.surface.sources import PointSource

from ..datasets.layouts import open_dataset
from ..recipe import Reading
from ..tasks.point_losses import missing_part

Scores = Mapping[str, float]
_BATCH = 16


@dataclass(frozen=True)
class Scoring(EnsembleSettings):
    split: Literal["train", "validation", "test"] = setting("validation", "What to score.")
    most: int = setting(0, "Above 0, score only this many pairs, spread over the split.", low=0)
    threshold: float = setting(0.01, "The F-score's, in the data's unit.", low=0)
    emd_points: int = setting(1024, "Points that the EMD pairs up; 0 leaves it out.", 0, 8192)
    data: Reading = field(default_factory=Reading)


class PairCompleter:
    """An ensemble of point networks, for clouds that need no cropping."""

    def __init__(self, settings: EnsembleSettings) -> None:
        definition = load_definition(settings.ensemble)
        members = load_members(definition)
        criterion = members.criterion(definition.criterion_for(settings))
        if members.trussnets or criterion == "parts":
            raise InputError(
                f"the ensemble {settings.ensemble} has a trussnet, which needs a camera's whole "
                "view; name one of point networks with --ensemble"
            )
        runtime = TorchRuntime.of(settings)
        self.device = runtime.device
        self.networks = PointSource(members.point_networks, runtime)
        self.chamfers = torch.tensor(members.chamfers, device=self.device)
        self._combiner = runtime.load([members.combiner]) if members.combiner else None
        self._criterion: PoolCriterion = criterion
        self._count = settings.points

    @torch.inference_mode()
    def __call__(self, partial: Tensor) -> list[Tensor]:
        """A (P, 3) cloud for each of (B, N, 3)."""
        pool = Pool.of(self.networks.complete(partial), self.chamfers, partial)
        return combine(self._criterion, pool, self._count, self._combiner).kept()


def by_category(scored: Iterable[tuple[str, Scores]]) -> list[dict[str, object]]:
    """Means for each category and, if there are several, over all pairs."""
    groups = defaultdict(list)
    for category, scores in scored:
        groups[str(category)].append(scores)
    everything = [scores for group in groups.values() for scores in group]
    named = [*sorted(groups.items()), *([("all pairs", everything)] if len(groups) > 1 else [])]
    return [
        {"category": name, "pairs": len(group)}
        | {key: float(np.mean([scores[key] for scores in group])) for key in group[0]}
        for name, group in named
    ]


def legend(unit: str, threshold: float, emd_points: int) -> str:
    lines = (f"- {name}: {text}" for name, text in formulas(unit, threshold, emd_points).items())
    return "d is a point's distance to the nearest point of the other cloud.\n\n" + "\n".join(lines)


def score_shapes(scoring: Scoring, data: Path) -> dict[str, list[dict[str, object]]]:
    """Tables by their titles. Cropped shapes have one for the missing part too."""
    complete, dataset = PairCompleter(scoring), open_dataset(data, scoring.data)
    scored = defaultdict(list)
    for names, partial, truths in dataset.read(scoring.split).batches(
        _BATCH, complete.device, scoring.most
    ):
        for name, given, points, truth in zip(
            names, partial, complete(partial), truths, strict=True
        ):
            cases = {"Whole cloud": (points, truth), "The input alone": (given, truth)}
            if dataset.cropped:
                count = len(truth) - len(given)
                cases["Missing part"] = tuple(  # type: ignore[assignment]
                    missing_part(given[None], cloud[None], count)[0] for cloud in (points, truth)
                )
            for title, clouds in cases.items():
                scored[title].append(
                    (name, compare(*clouds, scoring.threshold, scoring.emd_points))
                )
    return {title: by_category(rows) for title, rows in scored.items()}


def score_report(scoring: Scoring, data: Path) -> str:
    sections = [
        f"## {title}\n\n{markdown(rows)}" for title, rows in score_shapes(scoring, data).items()
    ]
    unit = open_dataset(data, scoring.data).unit
    return "\n\n".join([*sections, legend(unit, scoring.threshold, scoring.emd_points)])
