"""The commands that train."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from pcc_ensemble_ros.cli.options import Commands, add_command, given_settings, settings_of
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.ops.device import choose_device

from ..fitting.ensembles import train_ensemble
from ..fitting.jobs import Cluster
from ..fitting.search import Search, search
from ..fitting.trainer import train
from ..recipe import Recipe, load_recipe

_PRESET = "a name in config/training, or a YAML file; options override it"


def _recipe(preset: str, arguments: Namespace) -> Recipe:
    return load_recipe(preset, given_settings(arguments, Recipe))


def _fit(arguments: Namespace) -> None:
    recipe, device = _recipe(arguments.preset, arguments), choose_device(arguments.device)
    print(train(recipe, arguments.data, arguments.output, device))


def _ensemble(arguments: Namespace) -> None:
    recipes = {Path(preset).stem: _recipe(preset, arguments) for preset in arguments.presets}
    if arguments.members < 1 or len(recipes) < len(arguments.presets):
        raise InputError("give presets of different names, and at least 1 for --members")
    cluster = settings_of(arguments, Cluster)
    print(train_ensemble(recipes, arguments.members, arguments.data, arguments.output, cluster))


def _search(arguments: Namespace) -> None:
    plan, recipe = settings_of(arguments, Search), _recipe(arguments.preset, arguments)
    print(search(plan, recipe, arguments.data, arguments.output, choose_device(arguments.device)))


def configure(commands: Commands) -> None:
    fit = add_command(commands, "fit", "train a network, or resume its run", _fit, Recipe)
    whole = add_command(
        commands, "ensemble", "train or resume a whole ensemble", _ensemble, Cluster, Recipe
    )
    whole.add_argument("presets", nargs="+", metavar="preset", help=_PRESET)
    whole.add_argument("--members", type=int, default=3, help="of each preset (default 3)")
    tune = add_command(
        commands, "search", "search for a learning rate and weight decay", _search, Search, Recipe
    )
    for parser in fit, tune:
        parser.add_argument("preset", help=_PRESET)
        parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    for parser in fit, whole, tune:
        parser.add_argument("--data", type=Path, required=True, help="a data set's folder")
        parser.add_argument("--output", type=Path, required=True, help="folder for this work")
