"""The thesis's tables, with each aggregation beside what more points alone would give."""

from __future__ import annotations

from dataclasses import replace
from statistics import fmean, pstdev

from .ensemble_scores import Entry, Results, chamfer_of
from .plans import EnsemblePlan

Table = list[dict[str, object]]


def perfect_gain(members: int, points: float, true_points: int) -> float:
    """How much pooling lowers the Chamfer distance of members that sample the true surface at
    random, as the mean distance to the nearest of n points on a surface goes with 1 / sqrt(n).
    """
    floor = true_points**-0.5
    return 1 - (floor + (members * points) ** -0.5) / (floor + points**-0.5)


def _percent(share: float) -> str:
    return f"{share:.1%}"


def _alone(results: Results, entry: Entry, criterion: str) -> list[float]:
    singles = chamfer_of(results, kind="single", criterion=criterion)
    return [value for single, value in singles.items() if single.runs[0] in entry.runs]


def learners(results: Results) -> Table:
    rows: Table = []
    for name, strategy in dict.fromkeys(
        (e.name, e.strategy) for e in results if e.kind == "single"
    ):
        own, equal, spaced = (
            chamfer_of(results, kind="single", name=name, strategy=strategy, criterion=criterion)
            for criterion in ("aggregation", "uniform", "consensus")
        )
        rows.append(
            {
                "learner": name,
                "strategy": strategy,
                "members": len(own),
                "points": round(results[next(iter(own))][-1]["points"]),
                "chamfer": fmean(own.values()),
                "deviation": pstdev(own.values()),
                "worst": max(own.values()),
                "at the equal count": fmean(equal.values()),
                "first through consensus": next(iter(spaced.values()), ""),
            }
        )
    return rows


def ensembles(results: Results, plan: EnsemblePlan, kind: str, true_points: int) -> Table:
    """Homogeneous gains are over the members' mean, and heterogeneous ones over their best."""
    rows: Table = []
    base = fmean if kind == "homogeneous" else min
    for entry, pooled in chamfer_of(results, kind=kind, criterion="aggregation").items():
        others: dict[str, float] = {
            criterion: results[key][-1]["chamfer"]
            for criterion in ("uniform", "performance", *plan.our_criteria)
            if (key := replace(entry, criterion=criterion)) in results  # type: ignore[arg-type]
        }
        points = results[entry][-1]["points"] / entry.size
        rows.append(
            {
                "learners": entry.name,
                "strategy": entry.strategy,
                "size": entry.size,
                "aggregation": pooled,
                "its gain": _percent(1 - pooled / base(_alone(results, entry, "aggregation"))),
                "gain of perfect members": _percent(perfect_gain(entry.size, points, true_points)),
                "gain at the equal count": _percent(
                    1 - others["uniform"] / base(_alone(results, entry, "uniform"))
                ),
                **others,
            }
        )
    return rows


def best(results: Results, true_points: int) -> tuple[Table, Table]:
    """The best of each kind under each criterion: overall, and by category."""
    overall: Table = []
    categories: Table = []
    for criterion in dict.fromkeys(entry.criterion for entry in results):
        for kind in "single", "homogeneous", "heterogeneous":
            if not (scores := chamfer_of(results, kind=kind, criterion=criterion)):
                continue
            entry = min(scores, key=scores.__getitem__)
            label = {
                "criterion": criterion,
                "kind": kind,
                "learners": entry.name,
                "size": entry.size,
            }
            rows = results[entry]
            row = label | {
                key: rows[-1][key] for key in ("points", "chamfer", "chamfer_squared", "f_score")
            }
            if criterion == "aggregation":
                row["at the equal count"] = results[replace(entry, criterion="uniform")][-1][
                    "chamfer"
                ]
                row["gain of perfect members"] = _percent(
                    perfect_gain(entry.size, rows[-1]["points"] / entry.size, true_points)
                )
            overall.append(row)
            categories.append(label | {each["category"]: each["chamfer"] for each in rows})
    return overall, categories
