"""The real node's lifecycle, parameters, services and other inputs, over DDS."""

import json
import os
import sys
import time
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest

pytest.importorskip("rclpy")
pytest.importorskip("pcc_ensemble_ros.msg", reason="the messages need a colcon build")

import rclpy
import torch
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from pcc_ensemble_ros.msg import TrussArray
from pcc_ensemble_ros.srv import CompleteCloud, CompleteNext
from rcl_interfaces.srv import DescribeParameters
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import SetBool

from pcc_ensemble_ros.cli.main import main
from pcc_ensemble_ros.io.bags import Bag
from pcc_ensemble_ros.io.snapshots import Snapshot
from pcc_ensemble_ros.messages.reading import read_result
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.resources import CONFIG
from pcc_ensemble_ros.ros.messages import make, message_class
from pcc_ensemble_ros.ros.stream import Stream
from pcc_ensemble_ros.settings import NodeSettings
from pcc_ensemble_ros.simulation.practice import practice_cloud

from helpers import assert_same_fruits, camera_messages, centres, image_message
from ros_helpers import NODE, STAMPS, TOPICS, Process, entry_point, exchange, message_of, probing


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    command = [
        *NODE,
        "-p",
        "input_topic:=/cloud",
        "-p",
        "autostart:=false",
        "-p",
        "use_sim_time:=true",
    ]
    with Process(command, tmp_path_factory.mktemp("node")) as node, probing() as probe:
        probe.listen("/pcc_ensemble", TOPICS)
        yield probe, probe.node.create_publisher(PointCloud2, "/cloud", 1)
        assert "Traceback" not in node.output


def go(probe, label):
    return probe.call(ChangeState, "change_state", transition=Transition(label=label)).success


@pytest.fixture
def active(live):
    """Its simulated clock never ticks, which must do no harm."""
    for label in "configure", "activate":
        go(live[0], label)
    return live


def test_the_lifecycle(live):
    probe, _ = live
    request = {"cloud": message_of(practice_cloud())}
    assert probe.call(GetState, "get_state").current_state.label == "unconfigured"
    for number in Transition.TRANSITION_ACTIVATE, Transition.TRANSITION_ACTIVE_SHUTDOWN, 200:
        assert not probe.call(ChangeState, "change_state", transition=Transition(id=number)).success
    assert not go(probe, "cleanup") and not go(probe, "dance")
    assert probe.set(ensemble="gone").successful and not go(probe, "configure")
    probe.await_diagnosis("'gone' is neither a file")
    assert probe.set(ensemble="default").successful
    for _ in range(2):
        assert go(probe, "configure")
        assert (
            probe.call(CompleteCloud, "complete_cloud", **request).message
            == "the node is not active"
        )
        assert (
            go(probe, "activate")
            and exchange(*live, message_of(practice_cloud()))["trusses"].trusses
        )
        assert go(probe, "deactivate") and go(probe, "cleanup")
        probe.wait_for(lambda: not probe.node.count_subscribers("/cloud"))


def test_parameters_change_while_it_runs_and_a_refusal_changes_nothing(active, frame):
    probe, _ = active

    def points():
        return exchange(*active, message_of(frame.cloud()))["completed"].width

    assert probe.set(ensemble="heterogeneous", points=500).successful and points() == 1000
    for values, cause in [
        ({"ensemble": "gone", "points": 9}, "'gone' is neither"),
        ({"input_topic": "/a//b", "points": 9}, "not a valid topic"),
        ({"criterion": "best"}, "must be one of"),
        ({"crop.box_min": [9.0, 0.0, 0.0]}, "must be below"),
        ({"points": "many"}, "Wrong parameter type"),
        ({"autostart": True}, "read-only"),
    ]:
        answer = probe.set(**values)
        assert not answer.successful and cause in answer.reason
    assert points() == 1000
    assert probe.set(ensemble="default", points=8192).successful and points() == 2 * 8192
    (described,) = probe.call(
        DescribeParameters, "describe_parameters", names=["crop.max_range"]
    ).descriptors
    assert "metres" in described.description and "At most 3" in described.additional_constraints


def test_services_answer_while_the_stream_is_paused(active, frame, result):
    probe, publisher = active
    message = message_of(frame.cloud())
    shown = exchange(probe, publisher, message)
    message.header.stamp.sec = stamp = next(STAMPS)
    assert shown["completed"].width and probe.call(SetBool, "pause", data=True).success
    probe.wait_for(lambda: not (shown["completed"].width or shown["crops"].width))
    probe.wait_for(lambda: len(shown["markers"].markers) == 1)
    probe.await_diagnosis("paused", partial(publisher.publish, message))
    answers = [probe.call(CompleteCloud, "complete_cloud", cloud=message)]
    assert not probe.received[stamp]
    assert answers[0].completed.header == message.header

    def stamp_and_publish():
        message.header.stamp = probe.node.get_clock().now().to_msg()
        publisher.publish(message)

    assert probe.set(use_sim_time=False).successful
    answers.append(probe.call(CompleteNext, "complete_next", stamp_and_publish, timeout=60.0))
    assert probe.set(use_sim_time=True).successful
    for answer in answers:
        assert answer.success
        assert_same_fruits(centres(read_result(answer.trusses)), centres(result), 2e-4)

    message.width += 1
    assert "but data has" in probe.call(CompleteCloud, "complete_cloud", cloud=message).message
    waiting = probe.ask(CompleteNext, "complete_next", timeout=60.0)
    assert "in 0.5 s" in probe.call(CompleteNext, "complete_next", timeout=0.5).message
    assert probe.call(SetBool, "pause", data=False).success and not waiting.done()
    assert go(probe, "deactivate")
    probe.wait_for(waiting.done)
    assert "deactivated" in waiting.result().message


def test_images_and_a_mask(active, frame, pipeline):
    probe, _ = active
    header = Header(frame_id="camera")
    header.stamp.sec = stamp = next(STAMPS)
    messages = camera_messages(make, header, frame)
    messages["mask"] = image_message(make, header, np.uint8(frame.truss_labels() == 1), "mono8")
    publishers = {
        role: probe.node.create_publisher(type(m), f"/{role}", 1) for role, m in messages.items()
    }
    assert probe.set(**{f"{role}_topic": f"/{role}" for role in messages}).successful
    outputs = probe.received[stamp]
    probe.wait_for(
        lambda: "trusses" in outputs,
        lambda: [publishers[r].publish(m) for r, m in messages.items()],
    )
    assert_same_fruits(
        centres(read_result(outputs["trusses"])),
        centres(pipeline(Snapshot(messages).cloud())),
        2e-4,
    )
    assert probe.set(**{f"{role}_topic": "" for role in messages}).successful


def recorded_frames(bag):
    """Each frame's messages by topic, its cloud last."""
    frames = {}
    for record, _ in (source := Bag(bag)).messages(source.topics):
        if record.topic != "/tf" or find_spec("tf2_msgs"):
            frames.setdefault(record.time, {})[record.topic] = deserialize_message(
                bytes(record.data), message_class(record.kind)
            )
    return list(frames.values())


@pytest.mark.parametrize("target", ["", "world"])
def test_live_results_and_scores_agree_with_a_replay(active, tmp_path, sweep_bag, target):
    if target:
        pytest.importorskip("tf2_ros")
    probe, _ = active
    assert (
        main(["replay", str(sweep_bag), "--output", str(tmp_path), "--target-frame", target]) == 0
    )
    lines = [json.loads(line) for line in (tmp_path / "frames.jsonl").read_text().splitlines()]
    frames, camera, heard = recorded_frames(sweep_bag), NodeSettings.input_topic, []
    publishers = {
        topic: probe.node.create_publisher(type(m), topic, 10) for topic, m in frames[0].items()
    }
    listener = probe.node.create_subscription(TrussArray, "/pcc_ensemble/trusses", heard.append, 10)
    assert probe.set(input_topic=camera, target_frame=target).successful
    options = ["-p", f"target_frame:='{target}'", "-p", "output:=scores.json"]
    with Process([*entry_point("scorer"), *options], tmp_path) as scorer:
        listeners = {camera: 2, "/truth/surfaces": 1} | ({"/tf": 2} if target else {})
        probe.wait_for(
            lambda: all(publishers[t].get_subscription_count() == n for t, n in listeners.items())
        )
        if target:
            probe.await_diagnosis(
                "no transform from", partial(publishers[camera].publish, frames[0][camera])
            )
            heard_before = len(heard)
            probe.await_diagnosis("no input")
            assert len(heard) == heard_before == 0
        report = tmp_path / "scores.json"
        for lap in range(20):  # as when a bag loops
            for frame, line in zip(frames, lines, strict=True):
                heard.clear()
                for message_topic in reversed(frame):  # the transform trails its cloud
                    publishers[message_topic].publish(frame[message_topic])
                    time.sleep(0.03)
                # A transform that overtakes the first cloud of a lap is cleared with the old ones.
                again = [partial(publishers["/tf"].publish, frame["/tf"])] if target else []
                probe.wait_for(lambda: heard, *again)
                expected = [f["center"] for truss in line["trusses"] for f in truss["fruits"]]
                assert_same_fruits(centres(read_result(heard[0])), expected, 2e-4)
                assert heard[0].header.frame_id == line["frame_id"]
                assert lap or [t.id for t in heard[0].trusses] == [t["id"] for t in line["trusses"]]
            # On a busy machine the scorer drops frames, and needs more laps.
            if lap and report.exists() and json.loads(report.read_text())["frames"] >= 8:
                break
        assert scorer.interrupt() == 0
    scores = json.loads(report.read_text())
    assert scores["frames"] >= 8 and scores["recall"] > 0.9 and scores["centre_mm"] < 3
    assert probe.set(input_topic="/cloud", target_frame="").successful
    probe.node.destroy_subscription(listener)
    for publisher in publishers.values():
        probe.node.destroy_publisher(publisher)


def test_two_nodes_in_namespaces_hear_large_best_effort_clouds_with_our_profile(tmp_path, frame):
    camera = (
        "import sys, time, pathlib, rclpy.qos, sensor_msgs.msg as m\nrclpy.init()\n"
        "node, data = rclpy.create_node('camera'), pathlib.Path('cloud').read_bytes()\n"
        "out = node.create_publisher(m.PointCloud2, '/shared', rclpy.qos.qos_profile_sensor_data)\n"
        "while True: out.publish(data); time.sleep(0.3)"
    )
    (tmp_path / "cloud").write_bytes(serialize_message(message_of(frame.cloud())))
    environment = os.environ | {
        "FASTRTPS_DEFAULT_PROFILES_FILE": str(CONFIG / "fastdds_large_clouds.xml")
    }
    with ExitStack() as stack:
        stack.enter_context(Process([sys.executable, "-c", camera], tmp_path, env=environment))
        probe, heard = stack.enter_context(probing()), {}
        for name, points in ("left", 100), ("right", 200):
            (tmp_path / name).mkdir()
            options = f"-r __ns:=/{name} -p input_topic:=/shared -p points:={points}".split()
            stack.enter_context(Process([*NODE, *options], tmp_path / name))
            topic, heard[points] = f"/{name}/pcc_ensemble/completed", []
            probe.node.create_subscription(PointCloud2, topic, heard[points].append, 10)
        probe.wait_for(lambda: min(map(len, heard.values())) >= 10)
        assert all(
            {cloud.width for cloud in clouds} == {2 * points} for points, clouds in heard.items()
        )


def test_running_out_of_gpu_memory_costs_one_frame(monkeypatch):
    def fail_once(*_):
        monkeypatch.undo()
        raise torch.OutOfMemoryError

    rclpy.init()
    node = rclpy.create_node("short_of_memory")
    stream = Stream(node, NodeSettings())
    try:
        stream.configure()
        stream.activate()
        monkeypatch.setattr(Pipeline, "_process", fail_once)
        answers = []
        for _ in range(2):
            answers.append(stream.next_frame())
            message = message_of(practice_cloud())
            message.header.stamp = node.get_clock().now().to_msg()
            stream._arrive(Snapshot({"cloud": message}))
            answers[-1].exception(60)
    finally:
        stream.close()
        rclpy.shutdown()
    assert "the GPU ran out of memory" in str(answers[0].exception()) and stream.health.skipped == 1
    assert answers[1].result()[1].trusses
