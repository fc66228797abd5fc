"""pcc-ensemble bench: Markdown tables of milliseconds, on simulated frames."""

from __future__ import annotations

from argparse import Namespace

import torch

from pcc_ensemble_ros.benchmark.commands import commands as command_line
from pcc_ensemble_ros.benchmark.frames import criteria, ensembles, frames
from pcc_ensemble_ros.benchmark.networks import networks, searches
from pcc_ensemble_ros.benchmark.timing import Effort
from pcc_ensemble_ros.cli.options import Commands, add_command, settings_of
from pcc_ensemble_ros.evaluation.tables import markdown
from pcc_ensemble_ros.ops.device import choose_device, choose_dtype
from pcc_ensemble_ros.settings import Settings

# The commands go first: a child's peak memory starts from its parent's.
_PARTS = {
    part.__name__: part for part in (command_line, frames, ensembles, criteria, networks, searches)
}


def configure(commands: Commands) -> None:
    parser = add_command(commands, "bench", "time each part", run, Effort, Settings)
    parser.add_argument(
        "--parts", nargs="+", choices=_PARTS, default=list(_PARTS), help="by default all"
    )


def run(arguments: Namespace) -> None:
    settings, effort = settings_of(arguments, Settings), settings_of(arguments, Effort)
    device = choose_device(settings.device)
    name = (
        torch.cuda.get_device_name(device)
        if device.type == "cuda"
        else f"{torch.get_num_threads()} CPU threads"
    )
    print(f"{name}, {choose_dtype(settings.precision, device)}, torch {torch.__version__}")
    for title in filter(arguments.parts.__contains__, _PARTS):
        table = markdown(list(_PARTS[title](settings, effort)))
        print(f"\n## {title}\n\n{_PARTS[title].__doc__ or ''}\n\n{table}", flush=True)
