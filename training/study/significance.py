"""The thesis's statistical tests, on the ensembles' mean Chamfer distances."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import stats

from .ensemble_scores import Results, chamfer_of
from .ensemble_tables import Table
from .plans import THESIS_CRITERIA, EnsemblePlan


def _row(test: str, statistic: float, freedom: str, p: float) -> dict[str, object]:
    return {
        "test": test,
        "statistic": float(statistic),
        "degrees of freedom": freedom,
        "p": float(p),
    }


def _by_criterion(results: Results, kind: str) -> np.ndarray:
    """(criteria, ensembles)"""
    return np.array(
        [list(chamfer_of(results, kind=kind, criterion=c).values()) for c in THESIS_CRITERIA]
    )


def repeated_anova(table: np.ndarray) -> tuple[float, float, float]:
    """F and its Greenhouse-Geisser degrees of freedom, for (treatments, subjects)."""
    treatments, subjects = table.shape
    residuals = table - table.mean(0) - table.mean(1, keepdims=True) + table.mean()
    between = subjects * table.mean(1).var(ddof=1)
    ratio = between / (np.square(residuals).sum() / (treatments - 1) / (subjects - 1))
    covariance = residuals @ residuals.T
    freedom = np.trace(covariance) ** 2 / np.square(covariance).sum()
    return ratio, freedom, freedom * (subjects - 1)


def tests(results: Results, plan: EnsemblePlan) -> Table:
    """For a pair, the statistic is negative where the first has the lower error."""
    rows, pairs = [], list(combinations(enumerate(THESIS_CRITERIA), 2))
    if (table := _by_criterion(results, "homogeneous")).shape[1] > 1:
        anova, tukey, within = (
            stats.f_oneway(*table),
            stats.tukey_hsd(*table),
            table.size - len(table),
        )
        rows.append(
            _row(
                "homogeneous: one-way ANOVA of criteria",
                anova.statistic,
                f"2, {within}",
                anova.pvalue,
            )
        )
        for (i, one), (j, other) in pairs:
            rows.append(
                _row(
                    f"Tukey: {one} less {other}",
                    tukey.statistic[i, j],
                    str(within),
                    tukey.pvalue[i, j],
                )
            )
    if len(plan.strategies) == 2 and table.size:
        first, second = (
            list(chamfer_of(results, kind="homogeneous", strategy=s).values())
            for s in plan.strategies
        )
        paired = stats.ttest_rel(first, second)
        rows.append(
            _row(
                f"paired t: {' less '.join(plan.strategies)}",
                paired.statistic,
                str(paired.df),
                paired.pvalue,
            )
        )
    if (table := _by_criterion(results, "heterogeneous")).shape[1] > 1:
        ratio, above, below = repeated_anova(table)
        name = "heterogeneous: repeated-measures ANOVA of criteria"
        rows.append(_row(name, ratio, f"{above:.2f}, {below:.2f}", stats.f.sf(ratio, above, below)))
        for (i, one), (j, other) in pairs:
            paired = stats.ttest_rel(table[i], table[j])
            p = min(paired.pvalue * len(pairs), 1)
            rows.append(
                _row(
                    f"paired t, Bonferroni: {one} less {other}", paired.statistic, str(paired.df), p
                )
            )
    return rows


def regression(scores: dict[tuple[str, ...], float], learners: Sequence[str]) -> Table:
    """Least squares on which learners, and which pairs of them, an ensemble holds.

    It is empty if there are too few ensembles to tell the terms apart, as with the thesis's 21.
    """
    terms = [term for size in range(3) for term in combinations(learners, size)]
    design = np.array([[set(term) <= set(members) for term in terms] for members in scores], float)
    if len(scores) <= len(terms) or np.linalg.matrix_rank(design) < len(terms):
        return []
    estimates, residual, *_ = np.linalg.lstsq(design, list(scores.values()), rcond=None)
    freedom = len(scores) - len(terms)
    errors = np.sqrt(np.diag(np.linalg.inv(design.T @ design)) * residual[0] / freedom)
    chances = 2 * stats.t.sf(np.abs(estimates / errors), freedom)
    return [
        {"term": " and ".join(term) or "intercept", "estimate": estimate, "error": error, "p": p}
        for term, estimate, error, p in zip(terms, estimates, errors, chances, strict=True)
    ]
