"""Starts the node, and on request RViz and a simulated camera.

`ros2` runs this in the system's Python, which has none of the libraries in requirements.txt.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import yaml
from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.events.process import ProcessExited
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from pcc_ensemble_ros.resources import find_preset

PACKAGE, NAME = "pcc_ensemble_ros", "pcc_ensemble"
CONFIG = Path(get_package_share_directory(PACKAGE)) / "config"
DEFAULTS = CONFIG / "pcc_ensemble.yaml"
# Left empty, these keep the value in the parameter files.
OVERRIDES = {
    "input_topic": "The camera's PointCloud2 topic.",
    "ensemble": "A name in config/ensembles, or an ensemble file's path.",
    "device": "auto, cpu, cuda or cuda:N.",
    "target_frame": "A frame that stands still, in which to report and track.",
}
ARGUMENTS = [
    *((name, "", description) for name, description in OVERRIDES.items()),
    ("params_file", str(DEFAULTS), "The node's parameters."),
    ("camera", "", "A name in config/cameras, whose parameters override those."),
    ("namespace", "", "The node's namespace."),
    ("use_sim_time", "false", "Follow /clock."),
    ("rviz", "false", "Open RViz."),
    ("demo", "false", "Start a simulated camera on the input topic."),
    ("score", "false", "Score the results against a simulated bag's truth."),
]
RVIZ_TOPICS = "scene", "crops", "completed", "markers"
SCORING_SECONDS = 60  # for the frames that still wait when the launch ends


def _parameters(path: Path, node: str) -> dict[str, Any]:
    """What the file gives the node, as far as the other processes need to know."""
    sections = yaml.safe_load(path.read_bytes())
    if not isinstance(sections, dict):
        raise ValueError(f"{path} is not a ROS parameter file")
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


def _require_scores(event: ProcessExited, context: LaunchContext) -> None:
    if event.returncode:
        raise RuntimeError("no frame was scored; the scorer's last message gives the cause")


def _nodes(context: LaunchContext) -> list[Node]:
    given = {name: LaunchConfiguration(name).perform(context) for name, *_ in ARGUMENTS}
    namespace = given["namespace"].strip("/")
    node = f"/{namespace}/{NAME}" if namespace else f"/{NAME}"
    files = [Path(given["params_file"]).expanduser()]
    files += [find_preset("cameras", given["camera"])] if given["camera"] else []
    overrides = {name: given[name] for name in OVERRIDES if given[name]}
    known = {k: v for path in (DEFAULTS, *files) for k, v in _parameters(path, node).items()}
    known |= overrides
    topic = known["input_topic"]
    frame = known["target_frame"]
    clock = {"use_sim_time": True} if IfCondition(given["use_sim_time"]).evaluate(context) else {}

    def texts(**values: str) -> dict[str, Any]:
        return {name: ParameterValue(v, value_type=str) for name, v in values.items() if v} | clock

    ours = {"package": PACKAGE, "namespace": namespace or None, "output": "screen"}
    shown = {f"/{NAME}/{name}": f"{node}/{name}" for name in RVIZ_TOPICS}
    shown[_parameters(DEFAULTS, node)["input_topic"]] = topic
    return [
        # First: if it is not installed, launch would fail and leave earlier processes running.
        Node(
            package="rviz2",
            executable="rviz2",
            namespace=namespace or None,
            arguments=["-d", str(CONFIG / "ensemble.rviz"), "-f", f"{node[1:]}/view"],
            parameters=[clock],
            remappings=list(shown.items()),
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
            parameters=[texts(topic=topic, world_frame=frame)],
            condition=IfCondition(given["demo"]),
            **ours,
        ),
        Node(
            executable="scorer",
            parameters=[texts(input_topic=topic, target_frame=frame)],
            condition=IfCondition(given["score"]),
            on_exit=_require_scores,
            sigterm_timeout=str(SCORING_SECONDS),
            **ours,
        ),
    ]


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in ARGUMENTS
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_nodes)])
