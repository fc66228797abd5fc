"""Starts the node, and on request RViz and a simulated camera."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.events.process import ProcessExited
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from pcc_ensemble_ros.resources import find_preset
from pcc_ensemble_ros.schema import read_yaml
from pcc_ensemble_ros.settings import NodeSettings

PACKAGE, NAME = "pcc_ensemble_ros", "pcc_ensemble"
CONFIG = Path(get_package_share_directory(PACKAGE)) / "config"
# Left empty, these keep the value in the parameter files.
OVERRIDES = {
    "input_topic": "The camera's PointCloud2 topic.",
    "ensemble": "A name in config/ensembles, or an ensemble file's path.",
    "device": "auto, cpu, cuda or cuda:N.",
    "target_frame": "A frame that stands still, in which to report and track.",
}
ARGUMENTS = [
    *((name, "", description) for name, description in OVERRIDES.items()),
    ("params_file", str(CONFIG / "pcc_ensemble.yaml"), "The node's parameters."),
    ("camera", "", "A name in config/cameras, whose parameters override those."),
    ("namespace", "", "The node's namespace."),
    ("use_sim_time", "false", "Follow /clock."),
    ("rviz", "false", "Open RViz."),
    ("rviz_frame", "", "RViz's fixed frame; by default target_frame, or else a RealSense's."),
    ("demo", "false", "Start a simulated camera on the input topic."),
    ("score", "false", "Score the results against a simulated bag's truth."),
]
DEMO_FRAME = "camera_depth_optical_frame"


def _parameters(path: Path, node: str) -> dict[str, Any]:
    """What the file gives the node, as far as the other processes need to know."""
    sections = read_yaml(path)
    if NAME in sections and node != f"/{NAME}":
        raise ValueError(f"{path} would not reach {node}; rename its '{NAME}' to '/**/{NAME}'")
    for key in f"/**/{NAME}", node, node[1:], "/**":
        if isinstance(sections.get(key), dict):
            return sections[key].get("ros__parameters", {})
    return {}


def _stop_all(event: ProcessExited, context: LaunchContext) -> None:
    """Without the node the rest has no purpose, and a failed start must fail the launch."""
    if event.returncode and not context.is_shutdown:
        raise RuntimeError("pcc_ensemble stopped; its last message gives the cause")


def _nodes(context: LaunchContext) -> list[Node]:
    given = {name: LaunchConfiguration(name).perform(context) for name, *_ in ARGUMENTS}
    namespace = given["namespace"].strip("/")
    node = f"/{namespace}/{NAME}" if namespace else f"/{NAME}"
    files = [Path(given["params_file"]).expanduser()]
    files += [find_preset("cameras", given["camera"])] if given["camera"] else []
    overrides = {name: given[name] for name in OVERRIDES if given[name]}
    known = {k: v for path in files for k, v in _parameters(path, node).items()} | overrides
    topic, frame = known.get("input_topic", NodeSettings.input_topic), known.get("target_frame", "")
    clock = {"use_sim_time": True} if IfCondition(given["use_sim_time"]).evaluate(context) else {}

    def texts(**values: str) -> dict[str, Any]:
        return {name: ParameterValue(v, value_type=str) for name, v in values.items() if v} | clock

    ours = {"package": PACKAGE, "namespace": namespace or None, "output": "screen"}
    shown = {f"/{NAME}/{name}": f"{node}/{name}" for name in ("crops", "completed", "markers")}
    return [
        # First: if it is not installed, launch would fail and leave earlier processes running.
        Node(
            package="rviz2",
            executable="rviz2",
            namespace=namespace or None,
            arguments=[
                "-d",
                str(CONFIG / "ensemble.rviz"),
                "-f",
                given["rviz_frame"] or frame or DEMO_FRAME,
            ],
            parameters=[clock],
            remappings=[(NodeSettings.input_topic, topic), *shown.items()],
            condition=IfCondition(given["rviz"]),
        ),
        Node(
            executable="ensemble_node",
            name=NAME,
            parameters=[*files, texts(**overrides)],
            on_exit=_stop_all,
            **ours,
        ),
        Node(
            executable="simulated_camera",
            parameters=[texts(topic=topic, frame_id=given["rviz_frame"] or frame)],
            condition=IfCondition(given["demo"]),
            **ours,
        ),
        Node(
            executable="scorer",
            parameters=[texts(input_topic=topic, target_frame=frame)],
            condition=IfCondition(given["score"]),
            **ours,
        ),
    ]


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in ARGUMENTS
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_nodes)])
