"""The pcc-ensemble command."""

from __future__ import annotations

from argparse import ArgumentParser
from collections.abc import Sequence

from pcc_ensemble_ros.allocator import keep_freed_memory
from pcc_ensemble_ros.cli import bench, complete, evaluate, replay, simulate
from pcc_ensemble_ros.cli.options import run_command


def main(argv: Sequence[str] | None = None) -> int:
    keep_freed_memory()
    parser = ArgumentParser("pcc-ensemble", description="Complete tomato trusses, without ROS.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in complete, replay, simulate, evaluate, bench:
        module.configure(commands)
    return run_command(parser, argv)
