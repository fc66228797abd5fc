"""pcc-ensemble simulate: a bag of a camera that swings around a greenhouse, with truth and TF."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from pcc_ensemble_ros.cli.options import Commands, add_command, settings_of
from pcc_ensemble_ros.evaluation.truth import label_simulated
from pcc_ensemble_ros.evaluation.truth_messages import truth_messages
from pcc_ensemble_ros.io.bags import writing_bag
from pcc_ensemble_ros.messages.clouds import cloud_message
from pcc_ensemble_ros.messages.for_bags import make_for_bag as make
from pcc_ensemble_ros.messages.geometry import header, tf_message
from pcc_ensemble_ros.schema import setting
from pcc_ensemble_ros.settings import NodeSettings
from pcc_ensemble_ros.simulation.frames import camera_of_size
from pcc_ensemble_ros.simulation.showcase import CAMERA_FRAME, SWEEP_SEED, greenhouse_layout
from pcc_ensemble_ros.simulation.sweep import sweep

_START = 1_700_000_000 * 10**9  # time zero has a special meaning to tf2


@dataclass(frozen=True)
class SweepPlan:
    frames: int = setting(30, "Clouds to write.", low=1)
    rate: float = setting(10.0, "Clouds a second.", 0.01, 1000)
    degrees: float = setting(60.0, "The arc that the camera travels.", 0, 120)
    trusses: int = setting(3, "At most this many in the scene.", 0, 20)
    size: tuple[int, int] = setting((848, 480), "The camera's width and height.", 64, 4096)
    seed: int = setting(SWEEP_SEED, "Chooses the scene.", low=0)


def configure(commands: Commands) -> None:
    parser = add_command(commands, "simulate", "write a simulated bag", run, SweepPlan)
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="the bag")


def run(arguments: Namespace) -> None:
    plan = settings_of(arguments, SweepPlan)
    camera, layout = camera_of_size(*plan.size), greenhouse_layout(plan.trusses)
    frames = sweep(plan.seed, camera, layout, plan.frames, plan.degrees)
    with writing_bag(arguments.output) as write:
        for index, (frame, pose) in enumerate(tqdm(frames, "frames", plan.frames, disable=None)):
            time, labelled = _START + round(index * 1e9 / plan.rate), label_simulated("", frame)
            stamped = header(make, *divmod(time, 10**9), CAMERA_FRAME)
            in_world = header(make, *divmod(time, 10**9), "world")
            messages = {"/tf": tf_message(make, in_world, CAMERA_FRAME, pose)}
            messages |= truth_messages(make, stamped, labelled.trusses)
            messages[NodeSettings.input_topic] = cloud_message(make, stamped, labelled.cloud, {})
            for topic, message in messages.items():
                write(topic, time, message)
    print(f"{plan.frames} frames -> {arguments.output}")
