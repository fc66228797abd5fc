"""pcc-ensemble replay: the node's results for a bag, with a report."""

from __future__ import annotations

import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from pcc_ensemble_ros.cli.options import Commands, add_command, settings_of
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.evaluation.truth import read_labels
from pcc_ensemble_ros.io.bags import Bag
from pcc_ensemble_ros.replay.recording import Recording
from pcc_ensemble_ros.replay.replay import replay
from pcc_ensemble_ros.settings import StreamSettings


def configure(commands: Commands) -> None:
    add = add_command(
        commands, "replay", "run a bag and report on it", run, StreamSettings
    ).add_argument
    add("bag", type=Path, help="a rosbag2 folder, or an .mcap, .db3 or ROS 1 .bag file")
    add("--output", type=Path, required=True, metavar="DIR", help="folder for the results")
    add("--topic", default="", help="the cloud topic, if there are several")
    add("--truth", type=Path, metavar="JSON", help="a fruits.json whose keys are frame numbers")
    add("--compare", nargs="+", default=[], metavar="ENSEMBLE", help="also run these ensembles")


def run(arguments: Namespace) -> None:
    settings = settings_of(arguments, StreamSettings)
    labels = read_labels(arguments.truth) if arguments.truth else {}
    if not all(name.isdecimal() for name in labels):
        raise InputError(f"the keys of {arguments.truth} must be frame numbers, from 0")
    digests, notes = replay(
        Recording(Bag(arguments.bag), settings, arguments.topic),
        [settings, *(replace(settings, ensemble=name) for name in arguments.compare)],
        arguments.output,
        {int(name): trusses for name, trusses in labels.items()},
    )
    for note in [*notes, *digests[0].notes()]:
        print(f"warning: {note}", file=sys.stderr)
    skipped = digests[0].faults.total()
    print(f"{digests[0].frames} frames, {skipped} skipped -> {arguments.output / 'report.html'}")
