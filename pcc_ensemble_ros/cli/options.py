"""Command-line options derived from settings, and errors as one line."""

from __future__ import annotations

import sys
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace, _SubParsersAction
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, TypeVar, get_args, get_origin

import yaml

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.out_of_memory import within_memory
from pcc_ensemble_ros.schema import build, leaves

T = TypeVar("T")
Commands: TypeAlias = "_SubParsersAction[ArgumentParser]"
_PREFIX = "setting:"


def _inline_yaml(text: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ArgumentTypeError(f"{text!r} is not of the form '{{key: value}}'") from error


def add_settings(parser: ArgumentParser, cls: type) -> None:
    """One option for each setting: `crop.max_range` becomes `--crop-max-range`."""
    for name, kind, item in leaves(cls):
        choices = f" One of: {', '.join(get_args(kind))}." if get_origin(kind) is Literal else ""
        is_mapping = get_origin(kind) is dict
        parser.add_argument(
            "--" + name.replace(".", "-").replace("_", "-"),
            dest=_PREFIX + name,
            default=SUPPRESS,
            nargs="+" if get_origin(kind) is tuple else None,
            type=_inline_yaml if is_mapping else str,
            metavar=item.name.upper(),
            help=f"{item.metadata['doc']}{choices}"
            + ("" if is_mapping else f" Default: {item.default!r}."),
        )


def add_command(
    commands: Commands, name: str, summary: str, run: Callable[[Namespace], Any], *settings: type
) -> ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary)
    for cls in settings:
        add_settings(parser, cls)
    parser.set_defaults(run=run)
    return parser


def given_settings(arguments: Namespace, cls: type) -> dict[str, Any]:
    given = vars(arguments)
    return {name: given[_PREFIX + name] for name, *_ in leaves(cls) if _PREFIX + name in given}


def settings_of(arguments: Namespace, cls: type[T]) -> T:
    return build(cls, given_settings(arguments, cls))


def report(error: Exception | str) -> None:
    print(f"error: {error}", file=sys.stderr)


def run_command(parser: ArgumentParser, argv: Sequence[str] | None) -> int:
    """Call the chosen subcommand's `run`, and return the exit status."""
    arguments = parser.parse_args(argv)
    try:
        return within_memory(lambda: arguments.run(arguments)) or 0
    except InputError as error:
        report(error)
        return 1
    except OSError as error:
        named = error.filename and error.strerror
        report(f"cannot use {error.filename}: {error.strerror}; check the path" if named else error)
        return 1
    except KeyboardInterrupt:
        return 130
