"""The real node in its own process, over DDS."""

import itertools

import numpy as np
import pytest

pytest.importorskip("rclpy")
pytest.importorskip("pcc_ensemble_ros.msg", reason="the messages need a colcon build")

from pcc_ensemble_ros.msg import TrussArray
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import Marker, MarkerArray

from pcc_ensemble_ros.io.pointcloud2 import decode, read_columns
from pcc_ensemble_ros.ros.clouds import cloud_message, completed_message
from pcc_ensemble_ros.simulation.practice import practice_cloud

from helpers import ROOT, assert_same_fruits, centres
from ros_helpers import NODE, PATIENCE, Process, probing

STANDARD = {"completed": PointCloud2, "crops": PointCloud2, "markers": MarkerArray}
TOPICS = STANDARD | {"trusses": TrussArray}
STAMPS = itertools.count(1)


def message_of(cloud):
    return cloud_message(Header(), cloud, {})


def exchange(probe, publisher, message, topics=TOPICS):
    """Publish until every output of this cloud has come."""
    message.header.frame_id, message.header.stamp.nanosec = "wrist_camera", 123
    message.header.stamp.sec = stamp = next(STAMPS)
    outputs = probe.received[stamp]
    probe.wait_for(lambda: len(outputs) == len(topics), lambda: publisher.publish(message))
    return outputs


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    command = [*NODE, "-p", "input_topic:=/cloud"]
    with Process(command, tmp_path_factory.mktemp("node")) as node, probing() as probe:
        probe.listen("/pcc_ensemble", TOPICS)
        yield node, probe, probe.node.create_publisher(PointCloud2, "/cloud", 1)


def test_all_outputs_match_the_pipeline_and_carry_the_inputs_header(live, frame, result):
    message = message_of(frame.cloud())
    outputs = exchange(*live[1:], message)
    markers = outputs["markers"].markers
    for output in outputs["trusses"], outputs["completed"], outputs["crops"], *markers:
        assert output.header == message.header

    trusses = outputs["trusses"].trusses
    found = [[f.center.x, f.center.y, f.center.z] for truss in trusses for f in truss.fruits]
    assert_same_fruits(found, centres(result), tolerance=2e-4)
    assert [len(t.stem) for t in trusses] == [len(t.stem) for t in result.trusses]
    columns = read_columns(outputs["completed"])
    assert np.bincount(columns["truss_id"][0]).tolist() == [8192, 8192]
    assert set(columns["observed"][0]) == {0, 1}
    assert len(decode(outputs["crops"])) == sum(len(truss.crop) for truss in result.trusses)
    assert markers[0].action == Marker.DELETEALL
    assert sum(marker.ns == "fruits" for marker in markers) == len(found)
    assert len({(marker.ns, marker.id) for marker in markers}) == len(markers)


def test_an_empty_frame_publishes_empty_results(live):
    outputs = exchange(*live[1:], PointCloud2())
    assert (
        len(outputs["trusses"].trusses) == outputs["completed"].width == outputs["crops"].width == 0
    )
    assert [marker.action for marker in outputs["markers"].markers] == [Marker.DELETEALL]


def test_a_malformed_cloud_is_reported_and_skipped(live):
    node, probe, publisher = live
    broken = message_of(practice_cloud())
    broken.width += 1
    probe.wait_for(lambda: "but data has" in node.output, lambda: publisher.publish(broken))
    assert not probe.received[0] and "Traceback" not in node.output
    assert exchange(probe, publisher, message_of(practice_cloud()))["trusses"].trusses


def test_a_best_effort_camera_is_heard(live):
    probe = live[1]
    publisher = probe.node.create_publisher(PointCloud2, "/cloud", qos_profile_sensor_data)
    assert exchange(probe, publisher, message_of(practice_cloud()))["trusses"].trusses
    probe.node.destroy_publisher(publisher)


def test_ctrl_c_in_the_middle_of_work_leaves_cleanly(live, frame):
    node, probe, publisher = live
    message = message_of(frame.cloud())
    exchange(probe, publisher, message)
    publisher.publish(message)
    assert node.interrupt() == 0
    assert "Traceback" not in node.output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-p crop.weights:=/gone.safetensors", "/gone.safetensors do not exist"),
        ("-p critrion:=uniform", "did you mean 'criterion'"),
        ("-p points:=many", "'points' must be a whole number"),
        ("-p input_topic:=/a//b", "not a valid topic name"),
        ("--params-file /gone.yaml", "gone.yaml"),
    ],
)
def test_a_bad_start_stops_with_the_cause(tmp_path, arguments, cause):
    with Process([*NODE, *arguments.split()], tmp_path) as node:
        assert node.child.wait(PATIENCE) == 1
        assert cause in node.output and "Traceback" not in node.output


def test_without_our_messages_it_publishes_the_standard_ones(tmp_path):
    (tmp_path / "pcc_ensemble_ros").symlink_to(ROOT / "pcc_ensemble_ros")  # hides the colcon build
    (tmp_path / "config").symlink_to(ROOT / "config")
    parameters = [
        "--params-file",
        "config/pcc_ensemble.yaml",
        "-p",
        "pcc_ensemble:input_topic:=/plain",
    ]
    with Process([*NODE, *parameters], tmp_path) as node, probing() as probe:
        probe.listen("/pcc_ensemble", STANDARD)
        publisher = probe.node.create_publisher(PointCloud2, "/plain", 1)
        assert exchange(probe, publisher, message_of(practice_cloud()), STANDARD)["completed"].width
        assert "~/trusses is off" in node.output


def test_sensor_msgs_py_keeps_all_our_points(result):
    point_cloud2 = pytest.importorskip("sensor_msgs_py.point_cloud2")
    points = point_cloud2.read_points(completed_message(Header(), result), skip_nans=True)
    expected = np.concatenate([truss.cloud.points for truss in result.trusses])
    np.testing.assert_array_equal(points["z"], expected[:, 2])
    assert np.isfinite(points["rgb"]).all()
