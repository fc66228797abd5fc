"""The commands that compare many ensembles."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from pcc_ensemble_ros.cli.options import Commands, add_command, settings_of
from pcc_ensemble_ros.io.atomic import replacing

from ..fitting.jobs import Cluster
from ..scoring.picker import Budget, pick
from ..study.ablation import ablation_study
from ..study.plans import EnsemblePlan, load_plan
from ..study.thesis import thesis_study


def _study(arguments: Namespace) -> None:
    plan = load_plan(arguments.plan)
    where = arguments.data, arguments.output, settings_of(arguments, Cluster)
    report = (
        thesis_study(plan, *where)
        if isinstance(plan, EnsemblePlan)
        else ablation_study(plan, *where)
    )
    with replacing(path := arguments.output / "report.md") as scratch:
        scratch.write_text(f"# Study\n\n{report}\n", "utf-8")
    print(path)


def _pick(arguments: Namespace) -> None:
    best = pick(
        arguments.ensembles, arguments.folder, arguments.output, settings_of(arguments, Budget)
    )
    members = ", ".join(best.definition["members"])
    print(f"{arguments.output}: {best.definition['criterion']} of {members}")


def configure(commands: Commands) -> None:
    add = add_command(
        commands, "study", "run or resume a paper's experiments", _study, Cluster
    ).add_argument
    add("plan", help="a name in config/studies, or a YAML file")
    add("--data", type=Path, required=True, help="a data set's folder")
    add("--output", type=Path, required=True, help="folder for the runs and the report")
    add = add_command(
        commands, "pick", "choose members for a latency budget", _pick, Budget
    ).add_argument
    add("ensembles", nargs="+", metavar="ensemble", help="whose members are the candidates")
    add(
        "--data",
        dest="folder",
        type=Path,
        required=True,
        help="labelled frames, or a data set of pairs",
    )
    add("--output", type=Path, required=True, help="the ensemble file to write")
