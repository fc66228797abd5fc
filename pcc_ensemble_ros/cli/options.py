"""Command-line options derived from settings, and errors as one line."""

from __future__ import annotations

import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Sequence
from typing import Any, Literal, get_args, get_origin

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.schema import leaves

_PREFIX = "setting:"


def add_settings(parser: ArgumentParser, cls: type) -> None:
    """One option for each setting: `crop.max_range` becomes `--crop-max-range`."""
    for name, kind, item in leaves(cls):
        choices = f" One of: {', '.join(get_args(kind))}." if get_origin(kind) is Literal else ""
        parser.add_argument(
            "--" + name.replace(".", "-").replace("_", "-"),
            dest=_PREFIX + name,
            default=SUPPRESS,
            nargs="+" if get_origin(kind) is tuple else None,
            metavar=item.name.upper(),
            help=f"{item.metadata['doc']}{choices} Default: {item.default!r}.",
        )


def given_settings(arguments: Namespace) -> dict[str, Any]:
    given = vars(arguments).items()
    return {key.removeprefix(_PREFIX): value for key, value in given if key.startswith(_PREFIX)}


def report(error: Exception | str) -> None:
    print(f"error: {error}", file=sys.stderr)


def run_command(parser: ArgumentParser, argv: Sequence[str] | None) -> int:
    """Call the chosen subcommand's `run`, and return the exit status."""
    arguments = parser.parse_args(argv)
    try:
        return arguments.run(arguments) or 0
    except (InputError, OSError) as error:
        report(error)
        return 1
    except KeyboardInterrupt:
        return 130
