"""The commands that put trained networks to the test."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

import numpy as np
import yaml

from pcc_ensemble_ros.cli.options import Commands, add_command, settings_of
from pcc_ensemble_ros.io.atomic import replacing
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.cloud_files import write_ply
from pcc_ensemble_ros.ops.chamfer import gaps
from pcc_ensemble_ros.settings import EnsembleSettings, Settings

from ..datasets.kitti import complete_cars
from ..scoring.cut_calibration import calibrate_cuts
from ..scoring.measure import uncertainty_scale
from ..scoring.shape_scores import PairCompleter, Scoring, score_report


def _calibrate(arguments: Namespace) -> None:
    scale = uncertainty_scale(settings_of(arguments, Settings), arguments.frames)
    print(f"uncertainty_scale: {scale:.2f}")


def _calibrate_cuts(arguments: Namespace) -> None:
    fitted = calibrate_cuts(settings_of(arguments, Settings), arguments.frames)
    values = asdict(fitted) | {"weights": fitted.weights._asdict()}
    print(yaml.safe_dump(values, sort_keys=False), end="")


def _score(arguments: Namespace) -> None:
    print(score_report(settings_of(arguments, Scoring), arguments.data))


def _kitti(arguments: Namespace) -> None:
    complete, fidelities = PairCompleter(settings_of(arguments, EnsembleSettings)), []
    for name, measured, points in complete_cars(arguments.data, complete, complete.device):
        if not len(measured):
            print(f"{name} has no points, and is left out")
            continue
        with replacing(arguments.output / f"{name}.ply") as scratch:
            write_ply(scratch, Cloud(points.numpy()), {})
        fidelities.append(float(gaps(measured[None], points[None]).mean()))
    print(f"{len(fidelities)} cars -> {arguments.output}")
    if fidelities:
        print(f"mean distance from a measured point to the output: {np.mean(fidelities):.4f} m")


def configure(commands: Commands) -> None:
    calibrate = add_command(
        commands, "calibrate", "print an ensemble's uncertainty_scale", _calibrate, Settings
    )
    calibrate.add_argument("--frames", type=int, default=200, help="simulated frames to fit on")
    cuts = add_command(
        commands, "calibrate-cuts", "print config/cut_calibration.yaml", _calibrate_cuts, Settings
    )
    cuts.add_argument("--frames", type=int, default=600, help="simulated frames to fit on")
    score = add_command(commands, "score", "score point networks on a data set", _score, Scoring)
    kitti = add_command(commands, "kitti", "complete KITTI's cars", _kitti, EnsembleSettings)
    kitti.add_argument("--output", type=Path, required=True, help="folder for a PLY of each")
    for parser in score, kitti:
        parser.add_argument("--data", type=Path, required=True, help="the data set's folder")
