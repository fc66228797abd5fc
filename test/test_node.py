"""The real node in its own process, over DDS."""

import time
from array import array
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

pytest.importorskip("rclpy")
pytest.importorskip("pcc_ensemble_ros.msg", reason="the messages need a colcon build")

from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from visualization_msgs.msg import Marker

from pcc_ensemble_ros.evaluation.scores import score
from pcc_ensemble_ros.evaluation.truth import label_simulated
from pcc_ensemble_ros.io.pointcloud2 import decode, read_columns
from pcc_ensemble_ros.messages.clouds import completed_message
from pcc_ensemble_ros.messages.reading import read_result
from pcc_ensemble_ros.ros.messages import make
from pcc_ensemble_ros.simulation.frames import camera_of_size
from pcc_ensemble_ros.simulation.practice import practice_cloud
from pcc_ensemble_ros.simulation.showcase import SWEEP_SEED, greenhouse_frame

from helpers import ROOT, assert_same_fruits, centres
from ros_helpers import NODE, PATIENCE, STANDARD, TOPICS, Process, exchange, message_of, probing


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


def test_a_thousand_malformed_clouds_leave_the_next_result_right(live, frame, result):
    node, probe, publisher = live
    rng = np.random.default_rng(0)
    for _ in range(1000):
        broken = message_of(practice_cloud().take(np.arange(rng.integers(1, 400))))
        field, harm = broken.fields[rng.integers(4)], rng.integers(5)
        if harm == 0:
            broken.data = array("B", rng.bytes(len(broken.data)))
        elif harm == 1:
            field.datatype, field.offset = map(int, rng.integers(20, size=2))
        elif harm == 2:
            field.name = "w"
        else:
            name = rng.choice(["width", "height", "point_step"])
            setattr(broken, name, int(rng.choice([3, 999, 2**32 - 1])))
        publisher.publish(broken)
        time.sleep(0.002)
    outputs = exchange(probe, publisher, message_of(frame.cloud()))
    assert_same_fruits(centres(read_result(outputs["trusses"])), centres(result), tolerance=2e-4)
    assert "Traceback" not in node.output


def test_the_camera_dies_and_returns_at_another_resolution(live):
    probe = live[1]
    probe.set(input_topic="/mortal")
    for width, height in (424, 240), (960, 540):
        camera = probe.node.create_publisher(PointCloud2, "/mortal", 1)
        frame = greenhouse_frame(SWEEP_SEED, camera_of_size(width, height))
        outputs = exchange(probe, camera, message_of(frame.cloud()))
        scores = score([(label_simulated("", frame, False), read_result(outputs["trusses"]))])
        assert scores.summary()["recall"] > 0.9
        probe.node.destroy_publisher(camera)
    probe.await_diagnosis("/mortal: it has no publisher; these do: /cloud")
    probe.wait_for(lambda: len(outputs["markers"].markers) == 1)  # none are left on show
    probe.set(input_topic="/cloud")


@pytest.mark.parametrize("cause", ["no colour", "millimetres", "not in metres"])
def test_diagnostics_name_what_is_wrong_with_a_cloud(live, cause):
    _, probe, publisher = live
    cloud = practice_cloud()
    factor = {"no colour": 1, "millimetres": 1000, "not in metres": 10}[cause]
    message = message_of(replace(cloud, points=cloud.points * factor))
    message.fields = message.fields[: 3 if cause == "no colour" else 4]
    probe.await_diagnosis(cause, lambda: publisher.publish(message))


def test_diagnostics_give_figures_and_name_a_listener_that_cannot_hear(live):
    _, probe, publisher = live
    feed = partial(publisher.publish, message_of(practice_cloud()))
    figures = {pair.key: pair.value for pair in probe.await_diagnosis("running", feed).values}
    assert float(figures["output rate (Hz)"]) > 0 and float(figures["read (ms)"]) > 0
    assert figures["device"] and int(figures["frames skipped for a fault"]) > 0
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    deaf = probe.node.create_subscription(PointCloud2, "/pcc_ensemble/crops", id, latched)
    probe.await_diagnosis("QoS mismatch: probe cannot hear /pcc_ensemble/crops", feed)
    probe.node.destroy_subscription(deaf)


def test_a_watched_node_shows_its_scene_from_an_upright_frame(live, frame):
    tf2_msgs = pytest.importorskip("tf2_msgs.msg", reason="tf2 is not installed")
    _, probe, camera = live
    placed = []
    scenes = []
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    probe.node.create_subscription(tf2_msgs.TFMessage, "/tf_static", placed.append, latched)
    exchange(probe, camera, message_of(frame.cloud()))
    assert not placed
    watcher = probe.node.create_subscription(PointCloud2, "/pcc_ensemble/scene", scenes.append, 1)
    probe.wait_for(
        lambda: placed and scenes, lambda: exchange(probe, camera, message_of(frame.cloud()))
    )
    (view,) = placed[0].transforms
    assert (view.header.frame_id, view.child_frame_id) == ("wrist_camera", "pcc_ensemble/view")
    assert scenes[0].width >= len(frame.cloud()) / 4
    probe.node.destroy_subscription(watcher)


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
    points = point_cloud2.read_points(completed_message(make, Header(), result), skip_nans=True)
    expected = np.concatenate([truss.cloud.points for truss in result.trusses])
    np.testing.assert_array_equal(points["z"], expected[:, 2])
    assert np.isfinite(points["rgb"]).all()
