"""Starts the node, and on request RViz and a simulated camera."""

from __future__ import annotations

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.events.process import ProcessExited
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from pcc_ensemble_ros.schema import read_yaml
from pcc_ensemble_ros.settings import NodeSettings

PACKAGE = "pcc_ensemble_ros"
CONFIG = Path(get_package_share_directory(PACKAGE)) / "config"
# Left empty, these keep the value in params_file.
OVERRIDES = {
    "input_topic": "The camera's PointCloud2 topic.",
    "ensemble": "A name in config/ensembles, or an ensemble file's path.",
    "device": "auto, cpu, cuda or cuda:N.",
}


def _input_topic(params_file: Path) -> str:
    sections = read_yaml(params_file).values()
    topics = [
        s.get("ros__parameters", {}).get("input_topic") for s in sections if isinstance(s, dict)
    ]
    return next(filter(None, topics), NodeSettings.input_topic)


def _stop_all(event: ProcessExited, context: LaunchContext) -> None:
    """Without the node the rest has no purpose, and a failed start must fail the launch."""
    if event.returncode and not context.is_shutdown:
        raise RuntimeError("pcc_ensemble stopped; its last message gives the cause")


def _nodes(context: LaunchContext) -> list[Node]:
    given = {name: LaunchConfiguration(name).perform(context) for name in OVERRIDES}
    params_file = Path(LaunchConfiguration("params_file").perform(context)).expanduser()
    topic = given["input_topic"] = given["input_topic"] or _input_topic(params_file)
    if not params_file.is_file():
        raise FileNotFoundError(f"params_file {params_file} does not exist")
    overrides = {name: ParameterValue(text, value_type=str) for name, text in given.items() if text}
    return [
        # First: if it is not installed, launch would fail and leave earlier processes running.
        Node(
            package="rviz2",
            executable="rviz2",
            arguments=[
                "-d",
                str(CONFIG / "ensemble.rviz"),
                "-f",
                LaunchConfiguration("rviz_frame"),
            ],
            remappings=[(NodeSettings.input_topic, topic)],
            condition=IfCondition(LaunchConfiguration("rviz")),
        ),
        Node(
            package=PACKAGE,
            executable="ensemble_node",
            name="pcc_ensemble",
            parameters=[params_file, overrides],
            output="screen",
            on_exit=_stop_all,
        ),
        Node(
            package=PACKAGE,
            executable="simulated_camera",
            parameters=[{"topic": topic, "frame_id": LaunchConfiguration("rviz_frame")}],
            output="screen",
            condition=IfCondition(LaunchConfiguration("demo")),
        ),
    ]


def generate_launch_description() -> LaunchDescription:
    arguments = [
        *((name, "", description) for name, description in OVERRIDES.items()),
        ("params_file", str(CONFIG / "pcc_ensemble.yaml"), "The node's parameters."),
        ("rviz", "false", "Open RViz."),
        ("rviz_frame", "camera_depth_optical_frame", "RViz's fixed frame."),
        ("demo", "false", "Start a simulated camera on the input topic."),
    ]
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in arguments
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_nodes)])
