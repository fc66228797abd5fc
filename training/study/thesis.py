"""Runs the thesis's study: learners, then homogeneous and heterogeneous ensembles of them."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from pcc_ensemble_ros.errors import needed
from pcc_ensemble_ros.evaluation.tables import markdown
from pcc_ensemble_ros.ops.chamfer import chamfer
from pcc_ensemble_ros.ops.device import choose_device

from ..datasets.layouts import open_dataset
from ..fitting.jobs import Cluster, train_all
from ..recipe import Recipe
from ..scoring.shape_scores import legend
from . import ensemble_tables, figures, significance
from .ensemble_scores import Runs, chamfer_of, score_entries
from .outputs import Outputs
from .plans import EnsemblePlan

_SHOWN = 4  # shapes in a gallery
_SEEDS_A_STRATEGY = 1000


def _galleries(plan: EnsemblePlan, runs: Runs, outputs: Outputs, folder: Path) -> None:
    firsts = {name: runs[name, plan.strategies[0]] for name in plan.learners}
    name, most = max(firsts.items(), key=lambda item: len(item[1]))
    mixed = [members[0] for members in firsts.values()]
    sets = {
        "learners": {name: members[:1] for name, members in firsts.items()},
        "homogeneous": {f"{n} {name}": most[:n] for n in (1, *plan.homogeneous) if n <= len(most)},
        "heterogeneous": {f"+ {name}": mixed[: n + 1] for n, name in enumerate(firsts)},
    }
    for title, ensembles in sets.items():
        columns = {"input": list(outputs.partial[:_SHOWN])}
        columns |= {
            label: outputs.combined(each, "aggregation", 0, _SHOWN)
            for label, each in ensembles.items()
        }
        for criterion in plan.our_criteria * (title == "heterogeneous"):
            columns[criterion] = outputs.combined(mixed, criterion, plan.points, _SHOWN)
        figures.gallery(
            columns | {"truth": list(outputs.truth[:_SHOWN])}, folder / f"gallery_{title}.png"
        )


def thesis_study(plan: EnsemblePlan, data: Path, folder: Path, cluster: Cluster) -> str:
    """Returns the report, whose figures it writes to `folder`."""
    needed("matplotlib")
    recipes, jobs, runs = plan.recipes(), dict[Path, Recipe](), Runs()
    for name, recipe in recipes.items():
        for strategy in plan.strategies:
            first = recipe.seed + _SEEDS_A_STRATEGY * (strategy == "bagging")
            seeds = range(first, first + plan.more_members.get(name, plan.members))
            own = {
                folder / "runs" / f"{name}_{s}": replace(recipe, seed=s, strategy=strategy)
                for s in seeds
            }
            runs[name, strategy] = list(own)
            jobs |= own
    dataset = open_dataset(data, next(iter(recipes.values())).data)
    outputs = Outputs(
        dataset, plan, choose_device("auto" if cluster.cluster == "slurm" else cluster.device)
    )
    train_all(jobs, data, folder / "logs", cluster)
    results = score_entries(plan, runs, outputs, folder / "scores.json")

    figures.box_plot(results, plan, dataset.unit, folder / "learners.png")
    figures.size_plot(results, plan, dataset.unit, folder / "sizes.png")
    _galleries(plan, runs, outputs, folder)
    true_points, mixed = (
        outputs.truth.shape[1],
        chamfer_of(results, kind="heterogeneous", criterion="aggregation"),
    )
    overall, categories = ensemble_tables.best(results, true_points)
    tables = {
        "Individual learners": ensemble_tables.learners(results),
        "The best of each kind": overall,
        "The same by category": categories,
        "Homogeneous ensembles; gains are over the members' mean": ensemble_tables.ensembles(
            results, plan, "homogeneous", true_points
        ),
        "Heterogeneous ensembles; gains are over the best member": ensemble_tables.ensembles(
            results, plan, "heterogeneous", true_points
        ),
        "Tests": significance.tests(results, plan),
        "Regression of aggregation on members and pairs": significance.regression(
            {entry.learners: value for entry, value in mixed.items()}, list(plan.learners)
        ),
    }
    introduction = (
        f"{len(outputs.truth)} pairs of the {plan.split} split. Unnamed scores are `chamfer`, in "
        f"{dataset.unit}; that of the input alone is "
        f"{chamfer(outputs.partial, outputs.truth).mean():.4g}. "
        f"Every criterion but aggregation keeps the equal count, {plan.points} points."
    )
    sections = [
        f"## {title}\n\n{markdown(rows) if rows else 'The plan has too few ensembles.'}"
        for title, rows in tables.items()
    ]
    pictures = [
        f"![{name}]({name}.png)"
        for name in (
            "learners",
            "sizes",
            "gallery_learners",
            "gallery_homogeneous",
            "gallery_heterogeneous",
        )
    ]
    return "\n\n".join(
        [introduction, *sections, *pictures, legend(dataset.unit, plan.threshold, 0)]
    )
