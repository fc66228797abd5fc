"""Plays a bag into the live node and scores it. Takes the arguments of ensemble.launch.py too."""

from __future__ import annotations

from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    OpaqueFunction,
    Shutdown,
    TimerAction,
)
from launch.conditions import IfCondition
from launch.events.process import ProcessExited
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from pcc_ensemble_ros.ros.dds import LARGE_CLOUDS_PROFILE, profile_environment

LAST_RESULT_SECONDS = 2.0


def _after_player(event: ProcessExited, context: LaunchContext) -> Action | None:
    if context.is_shutdown:
        return None
    if event.returncode:
        raise RuntimeError("ros2 bag play failed; its last message gives the cause")
    return TimerAction(period=LAST_RESULT_SECONDS, actions=[Shutdown(reason="the bag has ended")])


def _after_starter(event: ProcessExited, context: LaunchContext) -> None:
    if event.returncode and not context.is_shutdown:
        raise RuntimeError("the bag could not be started; bag_starter's last message says why")


def _require_bag(context: LaunchContext) -> None:
    if not _bag(context).exists():
        raise FileNotFoundError(f"the bag {_bag(context)} does not exist")


def _bag(context: LaunchContext) -> Path:
    return Path(LaunchConfiguration("bag").perform(context)).expanduser().resolve()


def _player(context: LaunchContext) -> list[Action]:
    def is_set(name: str) -> bool:
        return IfCondition(LaunchConfiguration(name)).evaluate(context)

    command = ["ros2", "bag", "play", str(_bag(context)), "--start-paused"]
    command += ["--disable-keyboard-controls", "--clock", "100"]
    command += ["--rate", LaunchConfiguration("rate").perform(context)]
    command += ["--loop"] if is_set("loop") else []
    return [
        ExecuteProcess(
            cmd=command,
            additional_env=profile_environment(LARGE_CLOUDS_PROFILE),
            output="screen",
            on_exit=_after_player,
        ),
        Node(
            package="pcc_ensemble_ros",
            executable="bag_starter",
            namespace=LaunchConfiguration("namespace").perform(context).strip("/") or None,
            parameters=[{"score": is_set("score"), "rviz": is_set("rviz")}],
            output="screen",
            on_exit=_after_starter,
        ),
    ]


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
            OpaqueFunction(function=_require_bag),
            IncludeLaunchDescription(ensemble, launch_arguments=[("use_sim_time", "true")]),
            OpaqueFunction(function=_player),
        ]
    )
