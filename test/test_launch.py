"""The commands that people type: ros2 launch and scripts/demo."""

import re
import shutil
from importlib.util import find_spec

import pytest
from PIL import Image

pytest.importorskip("rclpy")
pytest.importorskip("pcc_ensemble_ros.msg", reason="the messages need a colcon build")

from ament_index_python.packages import get_package_prefix
from geometry_msgs.msg import PoseStamped
from pcc_ensemble_ros.msg import TrussArray
from sensor_msgs.msg import PointCloud2

from pcc_ensemble_ros.io.bags import Bag
from pcc_ensemble_ros.io.pointcloud2 import read_columns

from ros_helpers import PATIENCE, Process, probing

LAUNCH = ["ros2", "launch", "pcc_ensemble_ros", "ensemble.launch.py"]
REPLAY = [*LAUNCH[:3], "replay.launch.py"]
needs_player = pytest.mark.skipif(not find_spec("ros2bag"), reason="ros2 bag is not installed")
needs_launch = pytest.mark.skipif(not shutil.which("ros2"), reason="ros2 launch is not installed")


@needs_launch
def test_the_demo_runs_and_ctrl_c_leaves_cleanly(tmp_path):
    (tmp_path / "mine.yaml").write_text("/**:\n  ros__parameters:\n    input_topic: /mine\n")
    command = [*LAUNCH, "demo:=true", "device:=cpu", "params_file:=mine.yaml"]
    with Process(command, tmp_path) as launch, probing() as probe:
        probe.listen("/pcc_ensemble", {"trusses": TrussArray})
        probe.wait_for(lambda: probe.received)
        in_the_row = next(iter(probe.received.values()))["trusses"].trusses
        assert len(in_the_row) >= 5
        assert launch.interrupt() == 0
        assert "ready on /mine" in launch.output
        assert launch.output.count("finished cleanly") == 2 and "ERROR" not in launch.output


@needs_launch
def test_an_argument_overrides_the_parameter_file(tmp_path):
    with Process([*LAUNCH, "input_topic:=/other"], tmp_path) as launch, probing() as probe:
        probe.wait_for(lambda: "ready on" in launch.output)
        assert "ready on /other" in launch.output


@needs_launch
def test_a_bad_argument_fails_the_launch(tmp_path):
    with Process([*LAUNCH, "demo:=true", "ensemble:=best"], tmp_path) as launch:
        assert launch.child.wait(PATIENCE) != 0
        assert "'best' is neither a file" in launch.output


@needs_launch
@pytest.mark.skipif(bool(shutil.which("rviz2")), reason="RViz is installed")
def test_a_missing_rviz_fails_before_anything_starts(tmp_path):
    with Process([*LAUNCH, "rviz:=true"], tmp_path) as launch:
        assert launch.child.wait(PATIENCE) != 0
        assert "'rviz2' not found" in launch.output and "process started" not in launch.output


@needs_launch
def test_a_namespace_a_cameras_file_and_the_example(tmp_path):
    pytest.importorskip("sensor_msgs_py")
    example = f"{get_package_prefix('pcc_ensemble_ros')}/lib/pcc_ensemble_ros/pick_ripest"
    (tmp_path / "example").mkdir()
    with (
        Process([*LAUNCH, "demo:=true", "namespace:=left", "camera:=zed"], tmp_path) as launch,
        Process([example, "--ros-args", "-r", "__ns:=/left"], tmp_path / "example"),
        probing() as probe,
    ):
        probe.listen("/left/pcc_ensemble", {"trusses": TrussArray})
        probe.listen("/left/pick_ripest", {"cut": PoseStamped, "points": PointCloud2})
        probe.wait_for(lambda: any(len(outputs) == 3 for outputs in probe.received.values()))
        outputs = next(outputs for outputs in probe.received.values() if len(outputs) == 3)
        cuttable = [truss for truss in outputs["trusses"].trusses if truss.cut_valid]
        ripest = max(
            cuttable, key=lambda truss: sum(f.ripeness for f in truss.fruits) / len(truss.fruits)
        )
        assert outputs["cut"].pose == ripest.cut_pose
        assert set(read_columns(outputs["points"])["truss_id"][0]) == {ripest.id}
        assert "ready on /zed/zed_node" in launch.output


@needs_launch
def test_a_parameter_file_that_would_miss_a_namespaced_node_is_refused(tmp_path):
    (tmp_path / "mine.yaml").write_text("pcc_ensemble:\n  ros__parameters:\n    points: 9\n")
    with Process([*LAUNCH, "namespace:=left", "params_file:=mine.yaml"], tmp_path) as launch:
        assert launch.child.wait(PATIENCE) != 0 and "would not reach /left/" in launch.output


@needs_player
def test_replay_scores_the_frames_that_it_plays(tmp_path, sweep_bag):
    arguments = [f"bag:={sweep_bag}", "target_frame:=world", "rate:=0.2"]
    with Process([*REPLAY, *arguments], tmp_path) as launch:
        assert launch.child.wait(2 * PATIENCE) == 0
        assert launch.output.index("ready on") < launch.output.index("Resuming play")
        scored, played = map(int, re.search(r"scored (\d+) of (\d+)", launch.output).groups())
        assert played == len(list(Bag(sweep_bag).messages(["/truth/trusses"])))
        assert scored > 0 and "NaN" not in launch.output and "no input" not in launch.output


@needs_player
def test_replay_fails_when_no_frame_is_scored(tmp_path, sweep_bag):
    with Process([*REPLAY, f"bag:={sweep_bag}", "target_frame:=nowhere"], tmp_path) as launch:
        assert launch.child.wait(2 * PATIENCE) != 0
        assert "scored 0 of" in launch.output


def test_the_demos_three_processes(tmp_path):
    nodes = f"{get_package_prefix('pcc_ensemble_ros')}/lib/pcc_ensemble_ros"
    script = f"{nodes}/simulated_camera & {nodes}/ensemble_node & {nodes}/demo_listener"
    with Process(["bash", "-c", script], tmp_path) as demo:
        assert demo.child.wait(2 * PATIENCE) == 0
        assert " trusses in camera_depth_optical_frame" in demo.output
        assert "cut point found" in demo.output
    assert Image.open(tmp_path / "demo.png").width > 1000
