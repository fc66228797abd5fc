"""Messages that name different frames are joined through TF, or refused."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from pcc_ensemble_ros.cli.main import main
from pcc_ensemble_ros.cropping.viewpoint import find_viewpoint
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.bags import Bag, writing_bag
from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.linking import find_links
from pcc_ensemble_ros.io.recorded_tf import RecordedTf
from pcc_ensemble_ros.io.snapshots import Links, Snapshot
from pcc_ensemble_ros.mapping.reporting import reported
from pcc_ensemble_ros.mapping.tracking import Tracker
from pcc_ensemble_ros.messages.clouds import cloud_message
from pcc_ensemble_ros.messages.for_bags import make_for_bag as make
from pcc_ensemble_ros.messages.geometry import header
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.replay.recording import Recording
from pcc_ensemble_ros.settings import Settings, StreamSettings
from pcc_ensemble_ros.simulation.practice import practice_cloud

from helpers import assert_same_fruits, camera_messages, centres, image_message
from tf_helpers import MOUNT, shift, tf_message

CAMERA = Camera.centred(160, 120, 200)
BASELINE = 0.06
PAIR = [("depth_optical", "colour_optical", shift(BASELINE))]


def view(frame, x):
    """A red card at 0.4 m before a wall at 1 m, from a camera `x` to the right, by role."""
    at_card = CAMERA.unproject(np.full((120, 160), 0.4))
    card = (np.abs(at_card[..., 0] + x) < 0.04) & (np.abs(at_card[..., 1]) < 0.04)
    depth = np.where(card, 0.4, 1.0)
    colour = np.uint8(card[..., None] * [200, 0, 0])
    stamped = header(make, 1, 0, frame)
    messages = camera_messages(
        make, stamped, SimpleNamespace(camera=CAMERA, depth=depth, colour=colour)
    )
    cloud = cloud_message(make, stamped, CAMERA.cloud(depth, colour), {})
    return messages | {
        "camera_info": replace(messages["camera_info"], header=stamped),
        "mask": image_message(make, stamped, np.uint8(card), "mono8"),
        "cloud": cloud,
        "organised": replace(cloud, width=160, height=120, row_step=160 * cloud.point_step),
    }


LEFT = view("depth_optical", 0)
RIGHT = view("colour_optical", BASELINE)


def joined(messages, links=(), **options):
    tf = RecordedTf()
    tf.add(tf_message(make, links), static=True)
    snapshot = Snapshot(messages)
    settings = StreamSettings(**options)
    return snapshot.cloud(settings, find_links(snapshot, settings, tf, more_to_come=False))


@pytest.mark.parametrize("form", ["cloud", "organised"])
def test_another_cameras_mask_marks_the_card_and_not_the_wall_behind_it(form):
    images = {"mask": RIGHT["mask"], "camera_info": RIGHT["camera_info"]}
    cloud = joined({"cloud": LEFT[form], **images}, PAIR)
    np.testing.assert_array_equal(cloud.labels, cloud.points[:, 2] < 0.5)


def test_a_guess_at_the_masks_lens_is_passed_on_to_the_result(result):
    info = replace(LEFT["camera_info"], d=np.array([-0.3, 0, 0, 0, 0]))
    cloud = joined({"cloud": LEFT["cloud"], "mask": LEFT["mask"], "camera_info": info})
    assert "taken to be raw" in reported(result, cloud, Settings(), Links(), None, 0).warning


def test_unaligned_depth_takes_its_colour_through_tf():
    depth = {"depth": LEFT["depth"], "depth_info": LEFT["camera_info"]}
    cloud = joined(depth | {role: RIGHT[role] for role in ("colour", "mask", "camera_info")}, PAIR)
    card = cloud.points[:, 2] < 0.5
    assert card.sum() == 40 * 40 and len(cloud) > 0.85 * 160 * 120
    np.testing.assert_array_equal(cloud.colours[:, 0] > 0, card)
    np.testing.assert_array_equal(cloud.labels, card)


@pytest.mark.parametrize("links", [[], PAIR], ids=["no tf", "tf"])
@pytest.mark.parametrize(
    ("left", "right", "fix"),
    [
        (["depth"], ["colour", "camera_info"], "set depth_info_topic"),
        (["depth", "colour"], ["camera_info"], "with its camera info"),
        (["depth", "camera_info"], ["mask"], "set depth_info_topic"),
        (["organised"], ["mask"], "set camera_info_topic"),
        (["cloud", "camera_info"], ["mask"], "must be that of the colour image and the mask"),
    ],
)
def test_what_cannot_be_joined_is_refused(left, right, fix, links):
    messages = {role.replace("organised", "cloud"): LEFT[role] for role in left}
    with pytest.raises(InputError, match=f"'depth_optical' and .* 'colour_optical'.*{fix}"):
        joined(messages | {role: RIGHT[role] for role in right}, links)


def test_two_names_for_one_place_need_no_more():
    twin = view("twin", 0)
    links = [("depth_optical", "twin", shift())]
    images = {"depth": LEFT["depth"], "colour": twin["colour"], "camera_info": twin["camera_info"]}
    assert len(joined(images, links)) == 160 * 120
    assert joined({"cloud": LEFT["organised"], "mask": twin["mask"]}, links).labels.sum() == 1600


def test_a_mask_whose_camera_looks_away_is_refused():
    images = {"mask": RIGHT["mask"], "camera_info": RIGHT["camera_info"]}
    with pytest.raises(InputError, match="no point lies in the view"):
        joined({"cloud": LEFT["cloud"], **images}, [("depth_optical", "colour_optical", MOUNT)])


ONE = [("odom", "base", shift()), ("base", "depth_optical", MOUNT), *PAIR]
TWO = [*ONE, ("base", "rear_optical", shift(-0.5))]


@pytest.mark.parametrize(
    ("frame", "links", "options", "place"),
    [
        ("base", ONE, {}, MOUNT.translation),
        ("odom", ONE, {"units": "mm"}, MOUNT.translation * 1000),
        ("base", TWO, {}, None),
        ("base", TWO, {"camera_frame": "/rear_optical"}, [-0.5, 0, 0]),
        ("depth_optical", ONE, {}, [0, 0, 0]),
        ("kinect_link", [*ONE, ("base", "kinect_link", shift(1))], {}, None),
        (
            "zed",
            [("zed", "left_optical", shift()), ("zed", "depth_optical", shift(0.06))],
            {},
            None,
        ),
    ],
)
def test_the_cameras_place_is_taken_from_tf_when_it_is_not_in_doubt(frame, links, options, place):
    cloud = replace(LEFT["cloud"], header=header(make, 1, 0, frame))
    camera = joined({"cloud": cloud}, links, **options).camera
    assert camera is None if place is None else np.allclose(camera.translation, place)


def test_camera_info_tells_which_of_two_cameras_saw_the_cloud():
    cloud = replace(LEFT["cloud"], header=header(make, 1, 0, "base"))
    camera = joined({"cloud": cloud, "camera_info": RIGHT["camera_info"]}, TWO).camera
    np.testing.assert_allclose(camera.translation, MOUNT.translation)


def test_the_tracker_fuses_views_by_the_cameras_true_place(result):
    def uncertainty(places):
        tracker = Tracker()
        for time, x in enumerate(places):
            cloud = replace(practice_cloud(), camera=shift(x))
            tracked = reported(result, cloud, Settings(), Links(shift()), tracker, time)
        return tracked.trusses[0].fruits[0].uncertainty

    assert uncertainty([0, 0.3]) < 0.9 * uncertainty([0, 0])


def test_a_zero_stamp_takes_the_latest_transform_so_far(tmp_path):
    cloud = replace(LEFT["cloud"], header=header(make, 0, 0, "depth_optical"))
    with writing_bag(tmp_path / "bag") as write:
        for second in 1, 2, 3:
            links = [("odom", "depth_optical", shift(second))]
            write("/tf", 2 * second, tf_message(make, links, second))
            write("/points", 2 * second + 1, cloud)
    frames = Recording(Bag(tmp_path / "bag"), StreamSettings(target_frame="odom"))
    assert [frame.links.to_target.translation[0] for frame in frames] == [1, 2, 3]


def test_a_replay_in_base_link_survives_running_out_of_memory(tmp_path, monkeypatch, pipeline):
    seen = practice_cloud()
    expected = MOUNT(centres(pipeline(seen)))
    with writing_bag(tmp_path / "bag") as write:
        for second in 1, 2, 3:
            cloud = replace(seen, points=MOUNT(seen.points))
            write(
                "/points", second, cloud_message(make, header(make, second, 0, "base"), cloud, {})
            )
        write("/tf_static", 4, tf_message(make, ONE))
    calls = []

    def short_of_memory(self, cloud, complete=Pipeline.__call__):
        calls.append(cloud)
        if len(calls) == 2:
            raise MemoryError
        return complete(self, cloud)

    monkeypatch.setattr(Pipeline, "warm_up", lambda _: None)
    monkeypatch.setattr(Pipeline, "__call__", short_of_memory)
    assert main(["replay", str(tmp_path / "bag"), "--output", str(tmp_path)]) == 0
    first, failed, last = map(json.loads, (tmp_path / "frames.jsonl").read_text().splitlines())
    assert "ran out of memory" in failed["error"]
    for line in first, last:
        found = [fruit["center"] for truss in line["trusses"] for fruit in truss["fruits"]]
        assert_same_fruits(found, expected)


def filtered_cloud_in(frame):
    ordered = CAMERA.cloud(np.random.default_rng(0).uniform(0.499, 0.501, (120, 160)), None)
    points = np.random.default_rng(0).permutation(ordered.points).round(3)
    cloud = replace(ordered, points=points)
    return {"cloud": cloud_message(make, header(make, 1, 0, frame), cloud, {})}


@pytest.mark.parametrize("frame", ["base_link", "robot/odom", "tool0", "camera_odom_frame"])
def test_a_filtered_cloud_in_another_frame_needs_its_camera_stated(frame):
    """It may be a map of many views, so the one camera that TF shows is not enough."""
    messages = filtered_cloud_in(frame)
    links = [(frame, "camera_optical", shift(0.01))]
    for known_links in [], links:
        with pytest.raises(InputError, match="camera_frame"):
            find_viewpoint(joined(messages, known_links), camera_needed=True)
    placed = joined(messages, links, camera_frame="camera_optical")
    assert find_viewpoint(placed, camera_needed=True).origin[0] == pytest.approx(0.01)
    assert not find_viewpoint(joined(messages, camera_frame=frame), True).origin.any()


@pytest.mark.parametrize("frame", ["oak_rgb_optical_frame", "zed_left_camera_frame"])
def test_a_filtered_cloud_in_a_frame_named_as_a_cameras_is_accepted(frame):
    assert not find_viewpoint(joined(filtered_cloud_in(frame)), camera_needed=True).origin.any()
