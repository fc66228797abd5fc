"""The pcc-ensemble-train command."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from pcc_ensemble_ros.cli.options import add_settings, given_settings, run_command
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.ops.device import choose_device
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.resources import find_preset
from pcc_ensemble_ros.schema import build, read_yaml
from pcc_ensemble_ros.settings import Settings
from pcc_ensemble_ros.simulation.thesis import TRAINING_SAMPLES, VALIDATION_SAMPLES

from .make_data import DataPlan, make_data
from .measure import uncertainty_scale
from .thesis_data import write_thesis_data
from .trainer import Recipe, train


def _data(arguments: Namespace) -> None:
    make_data(build(DataPlan, given_settings(arguments)), arguments.output)


def _fit(arguments: Namespace) -> None:
    preset = read_yaml(find_preset("training", arguments.preset))
    recipe = build(Recipe, preset | given_settings(arguments))
    print(train(recipe, arguments.data, arguments.output, choose_device(arguments.device)))


def _thesis_data(arguments: Namespace) -> None:
    if min(arguments.train, arguments.validation) < 1:
        raise InputError("--train and --validation must be at least 1")
    write_thesis_data(
        arguments.output, {"train": arguments.train, "validation": arguments.validation}
    )


def _calibrate(arguments: Namespace) -> None:
    pipeline = Pipeline(build(Settings, given_settings(arguments)))
    print(f"uncertainty_scale: {uncertainty_scale(pipeline, arguments.frames):.2f}")


def main(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser("pcc-ensemble-train", description="Make data and weights.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    data = commands.add_parser("data", help="simulate training data of the field preset")
    data.add_argument("--output", type=Path, required=True, help="folder for the shards")
    add_settings(data, DataPlan)
    data.set_defaults(run=_data)

    fit = commands.add_parser("fit", help="train a network, or resume its run")
    fit.add_argument(
        "preset", help="a name in config/training, or a YAML file; options override it"
    )
    fit.add_argument("--data", type=Path, required=True, help="folder made by the data command")
    fit.add_argument("--output", type=Path, required=True, help="folder for this run")
    fit.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    add_settings(fit, Recipe)
    fit.set_defaults(run=_fit)

    calibrate = commands.add_parser("calibrate", help="print an ensemble file's uncertainty_scale")
    calibrate.add_argument("--frames", type=int, default=200, help="simulated frames to fit on")
    add_settings(calibrate, Settings)
    calibrate.set_defaults(run=_calibrate)

    thesis = commands.add_parser("thesis-data", help="write the thesis's truss data set")
    thesis.add_argument("--output", type=Path, required=True, help="folder for the two files")
    thesis.add_argument("--train", type=int, default=TRAINING_SAMPLES, help="samples")
    thesis.add_argument("--validation", type=int, default=VALIDATION_SAMPLES, help="samples")
    thesis.set_defaults(run=_thesis_data)
    return run_command(parser, argv)


if __name__ == "__main__":
    sys.exit(main())
