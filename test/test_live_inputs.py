"""The node's stream over DDS, in this process, so that it can share the session's networks."""

import gc
import io
import weakref
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

pytest.importorskip("rclpy")
pytest.importorskip("pcc_ensemble_ros.msg", reason="the messages need a colcon build")

from geometry_msgs.msg import Pose, Quaternion
from pcc_ensemble_ros.msg import TrussArray
from PIL import Image
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from std_msgs.msg import Header

from pcc_ensemble_ros.io.snapshots import Snapshot
from pcc_ensemble_ros.messages.reading import read_result
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.ros import stream as stream_module
from pcc_ensemble_ros.ros.messages import make
from pcc_ensemble_ros.ros.next_frame import NextFrame
from pcc_ensemble_ros.ros.stream import Stream
from pcc_ensemble_ros.settings import NodeSettings
from pcc_ensemble_ros.simulation.practice import practice_cloud

from helpers import assert_same_fruits, camera_messages, centres, image_message
from ros_helpers import message_of, probing
from tf_helpers import MOUNT, shift, tf_message

SECOND = 10**9


@pytest.fixture
def probe():
    with probing() as probe:
        yield probe


camera = probe  # a second participant, which may give a topic another type


@pytest.fixture
def start(probe, pipeline, monkeypatch):
    """Starts a stream on the probe's node. Returns it and the list of its results."""
    monkeypatch.setattr(stream_module, "load_pipeline", lambda _: pipeline)
    monkeypatch.setattr(stream_module, "settle_memory", lambda: None)
    streams, heard = [], []

    def started(**options):
        streams.append(Stream(probe.node, NodeSettings(input_topic="/cloud", **options)))
        streams[0].configure()
        streams[0].activate()
        probe.node.create_subscription(TrussArray, "~/trusses", heard.append, 10)
        return streams[0], heard

    yield started
    for stream in streams:
        stream.close()


def stamped(nanoseconds, frame="camera_optical"):
    return Header(stamp=Time(nanoseconds=nanoseconds).to_msg(), frame_id=frame)


def publish_static(probe, links):
    message = tf_message(make, links)
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    probe.node.create_publisher(type(message), "/tf_static", latched).publish(message)


def test_compressed_images_pair_with_their_own_frame(probe, camera, start, frame, result):
    def compressed(pixels, form, prefix=b""):
        file = io.BytesIO()
        Image.fromarray(pixels).save(file, "PNG", compress_level=0)
        data = np.frombuffer(prefix + file.getvalue(), np.uint8)
        return make("sensor_msgs/CompressedImage", format=form, data=data)

    steps = np.uint16(np.rint(frame.depth * 4000))
    messages = {
        "camera_info": camera_messages(make, Header(), frame)["camera_info"],
        "depth": compressed(steps, "16UC1; compressedDepth png", bytes(12)),
        "colour": compressed(frame.colour, "rgb8; png compressed bgr8"),
    }
    _, heard = start(depth_scale=0.00025, **{f"{role}_topic": f"/{role}" for role in messages})
    out = {r: camera.node.create_publisher(type(m), f"/{r}", 5) for r, m in messages.items()}
    probe.wait_for(lambda: all(each.get_subscription_count() for each in out.values()))
    earlier = compressed(np.zeros_like(frame.colour), "png")
    earlier.header = stamped(SECOND - 16_666_667)
    out["colour"].publish(earlier)
    for role, message in messages.items():
        message.header = stamped(SECOND)
        out[role].publish(message)
        turns = iter(range(4))
        probe.wait_for(lambda turns=turns: next(turns) == 3)  # each arrives before the next
    probe.wait_for(lambda: heard)
    assert_same_fruits(centres(read_result(heard[0])), centres(result), 0.002)


def test_a_cloud_in_base_link_and_its_cameras_mask_are_joined_by_tf(
    probe, start, pipeline, frame, result
):
    pytest.importorskip("tf2_ros")
    publish_static(probe, [("base", "camera_optical", MOUNT), ("odom", "base", shift(2))])
    stream, heard = start(mask_topic="/mask", camera_info_topic="/camera_info")
    header = stamped(SECOND)
    marked = np.uint8(frame.truss_labels() + 1)
    messages = {
        "camera_info": camera_messages(make, header, frame)["camera_info"],
        "mask": image_message(make, header, marked, "mono8"),
        "cloud": message_of(replace(frame.cloud(), points=MOUNT(frame.cloud().points))),
    }
    messages["cloud"].header = stamped(SECOND, "base")
    out = {r: probe.node.create_publisher(type(m), f"/{r}", 1) for r, m in messages.items()}
    probe.wait_for(lambda: heard, lambda: [out[r].publish(m) for r, m in messages.items()])
    expected = centres(pipeline(frame.camera.cloud(frame.depth, frame.colour, marked)))
    assert heard[0].header.frame_id == "base"
    assert_same_fruits(centres(read_result(heard[0])), MOUNT(expected))

    for camera, target, x in ("", "", 0), ("camera_optical", "odom", 2), ("gone", "", None):
        stream.change(replace(stream.settings, camera_frame=camera, target_frame=target))
        answer = stream.one_cloud(Snapshot({"cloud": messages["cloud"]}))
        probe.wait_for(answer.done)
        if x is None:
            assert "no transform from 'gone' to 'base'" in str(answer.exception())
        else:
            assert_same_fruits(centres(answer.result()[1]), shift(x)(MOUNT(centres(result))))


def test_the_next_frame_is_one_taken_after_the_request(probe, start):
    stream, _ = start()
    message = message_of(practice_cloud())
    publisher = probe.node.create_publisher(type(message), "/cloud", 1)
    clock = probe.node.get_clock()
    message.header = stamped(clock.now().nanoseconds)
    answer = stream.next_frame()
    probe.wait_for(lambda: stream.health.received, partial(publisher.publish, message))
    assert not answer.done() and "s before the request" in stream.why_unanswered(answer)
    message.header = stamped(clock.now().nanoseconds)
    probe.wait_for(answer.done, partial(publisher.publish, message))
    assert answer.result()[0].snapshot.header == message.header


def test_stamps_that_cannot_be_compared_with_the_request_are_named(probe):
    def objection(request, stamp):
        message = make("sensor_msgs/PointCloud2", header=stamped(stamp))
        assert request.accepts(Snapshot({"cloud": message})) == (not request.objection)
        return request.objection

    clock = probe.node.get_clock()
    request = NextFrame(probe.node, 0)
    assert "stamps are zero" in objection(request, 0)
    assert "ahead of the node's clock" in objection(request, clock.now().nanoseconds + 60 * SECOND)
    assert "set use_sim_time alike" in objection(request, 5 * SECOND)
    probe.node.set_parameters([Parameter("use_sim_time", value=True)])
    assert "no /clock" in objection(NextFrame(probe.node, 0), 5 * SECOND)

    clock.set_ros_time_override(Time(seconds=9))  # it trails the camera, which is at 9.1 s
    request = NextFrame(probe.node, 91 * SECOND // 10)
    assert objection(request, 91 * SECOND // 10) and not objection(request, 92 * SECOND // 10)
    clock.set_ros_time_override(Time(seconds=1))  # the bag loops
    assert not objection(request, 11 * SECOND // 10)


def test_a_reload_and_a_cleanup_let_go_of_the_networks(probe, monkeypatch):
    monkeypatch.setattr(Pipeline, "warm_up", lambda _: None)
    stream = Stream(probe.node, NodeSettings())
    try:
        stream.configure()
        first = weakref.ref(stream.processor.pipeline)
        stream.change(NodeSettings(points=100))
        assert first() is None
        second = weakref.ref(stream.processor.pipeline)
        stream.activate()
        message = message_of(replace(practice_cloud(), points=practice_cloud().points * 1000))
        refused = stream.one_cloud(Snapshot({"cloud": message}))
        assert refused.exception(60)
        stream.clean_up()
        assert second() is None
    finally:
        stream.close()
        gc.unfreeze()


def test_the_example_waits_short_of_the_cut_along_its_approach():
    pytest.importorskip("tf_transformations")
    pytest.importorskip("sensor_msgs_py")
    from pcc_ensemble_ros.ros.pick_ripest import STAND_OFF, stand_off

    z_to_x = Quaternion(y=0.5**0.5, w=0.5**0.5)
    pose = stand_off(Pose(orientation=z_to_x))
    position = [pose.position.x, pose.position.y, pose.position.z]
    assert position == pytest.approx([-STAND_OFF, 0, 0]) and pose.orientation == z_to_x
