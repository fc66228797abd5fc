"""Plays a bag into the live node and scores it. Takes the arguments of ensemble.launch.py too."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
    TimerAction,
)
from launch.conditions import IfCondition
from launch.event_handlers import OnProcessIO
from launch.events.process import ProcessExited, ProcessIO
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration

DISCOVERY_SECONDS = LAST_RESULT_SECONDS = 2.0


def _finish(event: ProcessExited, context: LaunchContext) -> Any:
    if event.returncode and not context.is_shutdown:
        raise RuntimeError("ros2 bag play failed; its last message gives the cause")
    return TimerAction(period=LAST_RESULT_SECONDS, actions=[Shutdown(reason="the bag has ended")])


def _play_when_ready(context: LaunchContext) -> list[RegisterEventHandler]:
    bag = Path(LaunchConfiguration("bag").perform(context)).expanduser()
    if not bag.exists():
        raise FileNotFoundError(f"the bag {bag} does not exist")
    command = [
        "ros2",
        "bag",
        "play",
        str(bag.resolve()),
        "--clock",
        "100",
        "--disable-keyboard-controls",
    ]
    command += [
        "--rate",
        LaunchConfiguration("rate").perform(context),
        "--delay",
        str(DISCOVERY_SECONDS),
    ]
    command += ["--loop"] * IfCondition(LaunchConfiguration("loop")).evaluate(context)
    players = [ExecuteProcess(cmd=command, output="screen", on_exit=_finish)]

    def on_output(event: ProcessIO) -> ExecuteProcess | None:
        return players.pop() if players and b"ready on " in event.text else None

    return [RegisterEventHandler(OnProcessIO(on_stdout=on_output, on_stderr=on_output))]


def generate_launch_description() -> LaunchDescription:
    ensemble = PythonLaunchDescriptionSource(str(Path(__file__).with_name("ensemble.launch.py")))
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="The bag to play."),
            DeclareLaunchArgument("rate", default_value="1.0", description="Its speed."),
            DeclareLaunchArgument(
                "loop", default_value="false", description="Play it over and over."
            ),
            DeclareLaunchArgument("score", default_value="true", description="Start the scorer."),
            OpaqueFunction(function=_play_when_ready),
            IncludeLaunchDescription(ensemble, launch_arguments=[("use_sim_time", "true")]),
        ]
    )
