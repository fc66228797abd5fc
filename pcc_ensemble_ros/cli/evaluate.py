"""pcc-ensemble evaluate: scores on labelled or simulated frames."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from pcc_ensemble_ros.cli.options import Commands, add_command, settings_of
from pcc_ensemble_ros.evaluation.outlines import (
    OUTLINES,
    OutlinedFrame,
    drawn_frames,
    read_outlined_folder,
    score_outlines,
)
from pcc_ensemble_ros.evaluation.scores import score
from pcc_ensemble_ros.evaluation.sweeps import SWEEPS, TEST_SEED, simulate
from pcc_ensemble_ros.evaluation.tracking_scores import score_tracking
from pcc_ensemble_ros.evaluation.truth import LabelledFrame, read_labelled_folder
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.results import Result
from pcc_ensemble_ros.settings import Settings


def configure(commands: Commands) -> None:
    parser = add_command(commands, "evaluate", "score labelled or simulated frames", run, Settings)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--folder", type=Path, help="depth and colour images with fruits.json or outlines.json"
    )
    source.add_argument("--photographs", type=Path, help="outlined ones, to put on drawn depth")
    source.add_argument("--sweep", nargs="+", choices=SWEEPS, help="simulated conditions")
    source.add_argument(
        "--tracking", type=int, metavar="SCENES", help="swing a camera around these"
    )
    parser.add_argument("--only", nargs="+", metavar="NAME", help="score just these of the folder")
    parser.add_argument(
        "--gains", nargs=3, type=float, metavar=("R", "G", "B"), help="tint or expose the colour"
    )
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


def _has_outlines_only(folder: Path | None) -> bool:
    return bool(folder and (folder / OUTLINES).exists() and not (folder / "fruits.json").exists())


def _outlined_sets(arguments: Namespace, settings: Settings) -> dict[str, Iterator[OutlinedFrame]]:
    if arguments.photographs:
        frames = drawn_frames(arguments.photographs, arguments.frames, arguments.seed)
        return {arguments.photographs.name: frames}
    if _has_outlines_only(arguments.folder):
        return {arguments.folder.name: read_outlined_folder(arguments.folder, settings)}
    return {}


def _labelled_sets(arguments: Namespace, settings: Settings) -> dict[str, Iterator[LabelledFrame]]:
    if arguments.folder and not _has_outlines_only(arguments.folder):
        labelled = read_labelled_folder(arguments.folder, arguments.only, settings)
        return {arguments.folder.name: _with_warnings(labelled)}
    return {
        f"{sweep}: {name}": simulate(condition, arguments.frames, arguments.seed)
        for sweep in arguments.sweep or ()
        for name, condition in SWEEPS[sweep].items()
    }


def run(arguments: Namespace) -> None:
    """Prints one line of JSON for each set of frames."""
    pipeline = Pipeline(settings_of(arguments, Settings))
    for note in pipeline.notes:
        print(f"warning: {note}", file=sys.stderr)
    if arguments.tracking is not None:
        for row in score_tracking(pipeline, arguments.tracking, arguments.seed):
            print(json.dumps(row))
        return

    def run_on(cloud: Cloud) -> Result:
        if arguments.gains:
            colours = (cloud.painted() * np.float32(arguments.gains)).clip(0, 255)
            cloud = replace(cloud, colours=colours.astype(np.uint8))
        return pipeline(cloud)

    for name, outlined in _outlined_sets(arguments, pipeline.settings).items():
        scores = score_outlines((frame, run_on(frame.cloud)) for frame in outlined)
        print(json.dumps({"set": name, **scores}), flush=True)
    for name, frames in _labelled_sets(arguments, pipeline.settings).items():
        scores = score((frame, run_on(frame.cloud)) for frame in frames).summary()
        print(json.dumps({"set": name, **scores}), flush=True)
