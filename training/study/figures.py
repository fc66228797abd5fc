"""The thesis's figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from torch import Tensor

from pcc_ensemble_ros.errors import needed
from pcc_ensemble_ros.io.atomic import replacing

from .ensemble_scores import Results, chamfer_of
from .plans import THESIS_CRITERIA, EnsemblePlan


def _figure(width: float, height: float) -> Any:
    return needed("matplotlib.figure").Figure((width, height), layout="constrained")


def _save(figure: Any, path: Path) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=90)


def box_plot(results: Results, plan: EnsemblePlan, unit: str, path: Path) -> None:
    groups = {
        f"{name}\n{strategy.split('_')[0]}": list(
            chamfer_of(
                results, kind="single", name=name, strategy=strategy, criterion="aggregation"
            ).values()
        )
        for name in plan.learners
        for strategy in plan.strategies
    }
    axes = _figure(max(1.1 * len(groups), 4), 4).subplots()
    axes.boxplot(groups.values())
    axes.set(
        xticklabels=list(groups), ylabel=f"Chamfer distance ({unit})", title="Individual learners"
    )
    _save(axes.figure, path)


def size_plot(results: Results, plan: EnsemblePlan, unit: str, path: Path) -> None:
    figure = _figure(13, 4)
    panels = figure.subplots(1, len(THESIS_CRITERIA), sharey=True)
    for axes, criterion in zip(panels, THESIS_CRITERIA, strict=True):
        for colour, name in enumerate(plan.learners):
            for strategy, style in zip(plan.strategies, ("-o", "--x"), strict=False):
                own = {"name": name, "strategy": strategy}
                alone = "aggregation" if criterion == "aggregation" else "uniform"
                curve = {
                    1: fmean(chamfer_of(results, kind="single", criterion=alone, **own).values())
                }
                curve |= {
                    e.size: v
                    for e, v in chamfer_of(
                        results, kind="homogeneous", criterion=criterion, **own
                    ).items()
                }
                axes.plot(
                    *zip(*sorted(curve.items()), strict=True),
                    style,
                    color=f"C{colour}",
                    label=f"{name}, {strategy}",
                )
        axes.set(title=criterion, xlabel="members")
    panels[0].set_ylabel(f"Chamfer distance ({unit})")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside right upper", fontsize="small"
    )
    _save(figure, path)


def gallery(columns: Mapping[str, Sequence[Tensor]], path: Path) -> None:
    """A row for each shape, seen askew, at the scale of its cloud in the last column."""
    frames = list(columns.values())[-1]
    figure = _figure(1.8 * len(columns), 2 * len(frames))
    grid = figure.subplots(len(frames), len(columns), squeeze=False)
    for panels, (title, clouds) in zip(grid.T, columns.items(), strict=True):
        panels[0].set_title(title, fontsize="small")
        for axes, cloud, frame in zip(panels, clouds, frames, strict=True):
            middle = frame.mean(0)
            (x, y, z), reach = (cloud - middle).cpu().T, float((frame - middle).abs().max()) * 1.15
            order = (0.8 * x - 0.6 * z).argsort()
            axes.scatter((0.6 * x + 0.8 * z)[order], y[order], s=1, c=z[order], linewidths=0)
            axes.set(xlim=(-reach, reach), ylim=(reach, -reach), aspect=1)
            axes.axis("off")
    _save(figure, path)
