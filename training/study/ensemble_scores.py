"""Lists the thesis's ensembles, and scores each."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from tqdm import tqdm

from pcc_ensemble_ros.evaluation.cloud_metrics import compare
from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.settings import PoolCriterion

from ..scoring.shape_scores import by_category
from .outputs import Outputs
from .plans import THESIS_CRITERIA, EnsemblePlan

Runs = dict[tuple[str, str], list[Path]]  # by learner and strategy


@dataclass(frozen=True)
class Entry:
    kind: str  # single, homogeneous or heterogeneous
    learners: tuple[str, ...]
    strategy: str
    runs: tuple[Path, ...]
    criterion: PoolCriterion

    @property
    def name(self) -> str:
        return "+".join(self.learners)

    @property
    def size(self) -> int:
        return len(self.runs)


Results = dict[Entry, list[dict]]  # rows as `by_category` gives them; the last is over all pairs


def _entries(plan: EnsemblePlan, runs: Runs) -> Iterator[Entry]:
    for (learner, strategy), members in runs.items():
        for run in members:
            yield from (
                Entry("single", (learner,), strategy, (run,), c) for c in THESIS_CRITERIA[:2]
            )
        sizes = [size for size in plan.homogeneous if size <= len(members)]
        for size in sizes:
            for criterion in THESIS_CRITERIA + plan.our_criteria * (size == max(sizes)):
                yield Entry("homogeneous", (learner,), strategy, tuple(members[:size]), criterion)
    strategy = plan.strategies[0]
    if "consensus" in plan.our_criteria:  # what even spacing and the combiner give one member
        yield from (
            Entry("single", (n,), strategy, (runs[n, strategy][0],), "consensus")
            for n in plan.learners
        )
    for size in plan.heterogeneous:
        for learners in combinations(plan.learners, size):
            firsts = tuple(runs[learner, strategy][0] for learner in learners)
            for criterion in THESIS_CRITERIA + plan.our_criteria * (size == len(plan.learners)):
                yield Entry("heterogeneous", learners, strategy, firsts, criterion)


def score_entries(plan: EnsemblePlan, runs: Runs, outputs: Outputs, path: Path) -> Results:
    """Scores that `path` already holds are not computed again."""
    known, results = json.loads(path.read_bytes()) if path.exists() else {}, {}
    for entry in tqdm(list(_entries(plan, runs)), "ensembles"):
        names = "+".join(run.name for run in entry.runs)
        key = f"{names} {entry.criterion} {plan.points} {plan.threshold} {outputs.tag}"
        if key not in known:
            clouds = outputs.combined(entry.runs, entry.criterion, plan.points)
            known[key] = by_category(
                (category, compare(cloud, truth, plan.threshold, 0) | {"points": len(cloud)})
                for category, cloud, truth in zip(
                    outputs.categories, clouds, outputs.truth, strict=True
                )
            )
            with replacing(path) as scratch:
                scratch.write_text(json.dumps(known))
        results[entry] = known[key]
    return results


def chamfer_of(results: Results, **wanted: object) -> dict[Entry, float]:
    """The overall Chamfer distance of the entries that have these attributes."""
    return {
        entry: rows[-1]["chamfer"]
        for entry, rows in results.items()
        if all(getattr(entry, name) == value for name, value in wanted.items())
    }
