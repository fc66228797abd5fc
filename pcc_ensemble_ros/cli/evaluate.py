"""pcc-ensemble evaluate: scores on labelled or simulated frames."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from pcc_ensemble_ros.cli.options import Commands, add_command, settings_of
from pcc_ensemble_ros.evaluation.scores import score
from pcc_ensemble_ros.evaluation.sweeps import SWEEPS, TEST_SEED, simulate
from pcc_ensemble_ros.evaluation.tracking_scores import score_tracking
from pcc_ensemble_ros.evaluation.truth import LabelledFrame, read_labelled_folder
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.settings import Settings


def configure(commands: Commands) -> None:
    parser = add_command(commands, "evaluate", "score labelled or simulated frames", run, Settings)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--folder", type=Path, help="depth and colour images with fruits.json")
    source.add_argument("--sweep", nargs="+", choices=SWEEPS, help="simulated conditions")
    source.add_argument(
        "--tracking", type=int, metavar="SCENES", help="swing a camera around these"
    )
    parser.add_argument("--only", nargs="+", metavar="NAME", help="score just these of the folder")
    parser.add_argument("--frames", type=int, default=40, help="simulated frames a condition")
    parser.add_argument("--seed", type=int, default=TEST_SEED, help="chooses the simulated scenes")


def _with_warnings(frames: Iterator[LabelledFrame]) -> Iterator[LabelledFrame]:
    """Prints what the reader had to guess, once."""
    printed = {""}
    for frame in frames:
        if frame.cloud.warning not in printed:
            printed.add(frame.cloud.warning)
            print(f"warning: {frame.cloud.warning}", file=sys.stderr)
        yield frame


def run(arguments: Namespace) -> None:
    """Prints one line of JSON for each set of frames."""
    pipeline = Pipeline(settings_of(arguments, Settings))
    for note in pipeline.notes:
        print(f"warning: {note}", file=sys.stderr)
    if arguments.tracking is not None:
        for row in score_tracking(pipeline, arguments.tracking, arguments.seed):
            print(json.dumps(row))
        return
    if arguments.folder:
        labelled = read_labelled_folder(arguments.folder, arguments.only, pipeline.settings)
        sets = {arguments.folder.name: _with_warnings(labelled)}
    else:
        sets = {
            f"{sweep}: {name}": simulate(condition, arguments.frames, arguments.seed)
            for sweep in arguments.sweep
            for name, condition in SWEEPS[sweep].items()
        }
    for name, frames in sets.items():
        scores = score((frame, pipeline(frame.cloud)) for frame in frames).summary()
        print(json.dumps({"set": name, **scores}), flush=True)
