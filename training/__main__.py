"""The pcc-ensemble-train command."""

from __future__ import annotations

import sys
from argparse import ArgumentParser
from collections.abc import Sequence

from pcc_ensemble_ros.allocator import keep_freed_memory
from pcc_ensemble_ros.cli.options import run_command

from .commands import bench, data, fit, measure, study


def main(argv: Sequence[str] | None = None) -> int:
    keep_freed_memory()
    parser = ArgumentParser("pcc-ensemble-train", description="Make data and weights.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in data, fit, measure, study, bench:
        module.configure(commands)
    return run_command(parser, argv)


if __name__ == "__main__":
    sys.exit(main())
