"""What RViz is given: the frame that it looks from, and the markers."""

from dataclasses import replace

import numpy as np
import pytest
import yaml
from made_results import hanging_truss
from rosbags.interfaces import QosDurability
from rosbags.rosbag2 import Reader
from scipy.spatial.transform import Rotation

from pcc_ensemble_ros.io.bags import writing_bag
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.mapping.moving import moved
from pcc_ensemble_ros.messages.for_bags import make_for_bag as make
from pcc_ensemble_ros.messages.geometry import header, tf_message
from pcc_ensemble_ros.messages.markers import ARROW, TEXT, markers_message
from pcc_ensemble_ros.messages.view import EYE_DISTANCE, ViewFrame, view_pose
from pcc_ensemble_ros.resources import CONFIG
from pcc_ensemble_ros.results import Result
from pcc_ensemble_ros.simulation.sweep import WORLD

STILL = Transform.identity()
X_FORWARD = Transform(WORLD.rotation, np.zeros(3))
HEADER = header(make, 1, 0, "camera")
# RViz's lens is 45 degrees high, and its picture in our window 1.4 times as wide.
HALF_VIEW = np.tan(np.radians(22.5)) * np.array([1.4, 1])


def seen(*places):
    """A scene in optical axes, and the result with a truss at each place."""
    result = Result([hanging_truss(place, number) for number, place in enumerate(places)])
    wall = np.random.default_rng(0).uniform([-0.5, -0.3, 1], [0.5, 0.3, 1.1], (500, 3))
    return Cloud(wall.astype(np.float32)), result


def turned(*angles):
    return Transform(Rotation.from_euler("xyz", angles, degrees=True).as_matrix(), np.ones(3))


@pytest.mark.parametrize("places", [[(0, 0, 0.3)], [(-0.6, 0.2, 0.9), (0.4, -0.3, 0.6)]])
@pytest.mark.parametrize(
    ("to_input", "to_target"),
    [(STILL, STILL), (X_FORWARD, STILL), (STILL, turned(0, 0, 130).after(WORLD))],
    ids=["optical", "x forward", "world"],
)
def test_the_view_is_upright_and_holds_every_truss(places, to_input, to_target):
    scene, result = seen(*places)
    to_result = to_target.after(to_input)
    result = moved(result, to_result)
    pose = view_pose(Cloud(to_input(scene.points)), to_target, result)
    assert np.allclose(to_result.inverse().after(pose).rotation, WORLD.rotation.T, atol=1e-6)
    points = pose.inverse()(np.concatenate([truss.cloud.points for truss in result.trusses]))
    tangents = np.abs(points[:, 1:]) / (points[:, :1] + EYE_DISTANCE)
    assert (points[:, 0] > -EYE_DISTANCE).all() and (tangents < HALF_VIEW).all()
    assert (tangents / HALF_VIEW).max() > 0.15


def test_a_rolled_camera_leaves_the_world_upright():
    scene, result = seen((0, 0, 0.5))
    to_world = WORLD.after(turned(-20, 0, 90))
    assert np.allclose(view_pose(scene, to_world, moved(result, to_world)).rotation[2], [0, 0, 1])


def test_the_view_moves_only_to_show_trusses_that_it_lacks():
    frame = ViewFrame("view")

    def moves(*places, stamped=HEADER):
        scene, result = seen(*places)
        return frame.follow(make, stamped, scene, STILL, result) is not None

    assert moves() and not moves()
    assert moves((0, 0, 0.5))
    assert not moves((0.1, 0, 0.5)) and not moves()
    assert moves((2, 0, 0.5))
    assert moves((2, 0, 0.5), stamped=header(make, 2, 0, "odom"))


def test_the_config_looks_along_the_view_frame():
    manager = yaml.safe_load((CONFIG / "ensemble.rviz").read_text())["Visualization Manager"]
    view = manager["Views"]["Current"]
    assert manager["Global Options"]["Fixed Frame"] == "pcc_ensemble/view"
    assert (view["Distance"], view["Pitch"]) == (EYE_DISTANCE, 0)
    assert view["Yaw"] == pytest.approx(np.pi, abs=1e-3)


def test_a_bags_static_transforms_are_latched(tmp_path):
    with writing_bag(tmp_path / "bag") as write:
        write("/tf_static", 1, tf_message(make, HEADER, "view", STILL))
    with Reader(tmp_path / "bag") as reader:
        (offered,) = reader.connections[0].ext.offered_qos_profiles
    assert offered.durability == QosDurability.TRANSIENT_LOCAL


def markers_of(truss):
    return markers_message(make, HEADER, Result([truss])).markers[1:]


def test_only_a_valid_cut_is_drawn():
    truss = hanging_truss((0, 0, 0.5))
    assert sum(marker.type == ARROW for marker in markers_of(truss)) == 1
    refused = markers_of(replace(truss, cut=replace(truss.cut, valid=False, reason="near a stem")))
    assert not any(marker.type == ARROW or marker.ns == "cuts" for marker in refused)
    assert any("no cut: near a stem" in marker.text for marker in refused)


def test_an_unknown_uncertainty_draws_nothing():
    truss = hanging_truss((0, 0, 0.5))
    assert "uncertainty" in {marker.ns for marker in markers_of(truss)}
    unknown = [replace(fruit, uncertainty=np.nan) for fruit in truss.fruits]
    markers = markers_of(replace(truss, fruits=unknown))
    assert "uncertainty" not in {marker.ns for marker in markers}
    assert not any("nan" in marker.text for marker in markers)


def test_labels_lie_in_front_of_the_fruit_and_keep_their_words_together():
    truss = hanging_truss((0, 0, 0.5))
    labels = [marker for marker in markers_of(truss) if marker.type == TEXT]
    assert len(labels) == len(truss.fruits) + 1
    for label in labels:
        assert label.pose.position.z < truss.cloud.points[:, 2].min()
        assert 0 < label.scale.x < label.scale.z
