"""Each rule that a valid cut must pass, alone."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from pcc_ensemble_ros.description.cut import Stalks, find_cut
from pcc_ensemble_ros.description.cutter import Base, CloseUpCutter
from pcc_ensemble_ros.description.stem import StemNodes
from pcc_ensemble_ros.evaluation.result_files import as_json
from pcc_ensemble_ros.evaluation.sweeps import SWEEPS, TEST_SEED, simulate
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.snapshots import Links, Snapshot
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.messages.clouds import cloud_message
from pcc_ensemble_ros.messages.for_bags import make_for_bag as make
from pcc_ensemble_ros.messages.geometry import header
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.settings import Settings

RAY, UP = np.array([0.0, 0, 1]), np.array([0.0, -1, 0])


def stalk(x=0.0, count=12, radius=0.002, error=0.0005, confidence=0.999):
    """Votes a millimetre apart, up a line half a metre ahead."""
    centres = np.array([x, 0, 0.5]) + UP * 0.001 * np.arange(count)[:, None]
    ones = np.ones(count)
    directions = np.tile(UP, (count, 1))
    return StemNodes(
        centres, directions, radius * ones, ones, ones, ones, error * ones, confidence * ones
    )


FAR_STEM, NOTHING = stalk(x=0.03, radius=0.006), stalk(count=0)
RACHIS = stalk()._replace(centres=stalk().centres - 0.02 * UP)
IN_FRONT = stalk()._replace(centres=np.concatenate([stalk(count=11).centres, RACHIS.centres[-1:]]))


def cut_of(peduncle=None, stems=FAR_STEM, rachis=RACHIS, up=UP):
    peduncle = stalk() if peduncle is None else peduncle
    return find_cut(Stalks(peduncle, rachis, stems, RAY), np.array([0, 0.06, 0.5]), up)


@pytest.mark.parametrize("stems", [FAR_STEM, NOTHING])
def test_a_cut_lies_on_the_peduncle_and_faces_the_plant(stems):
    cut = cut_of(stems=stems)
    assert cut.valid and not cut.reason
    np.testing.assert_allclose(cut.pose.position, [0, -0.0055, 0.5], atol=0.004)
    axes = Rotation.from_quat(cut.pose.orientation).as_matrix()
    np.testing.assert_allclose(axes.T[[0, 2]], [UP, RAY], atol=1e-9)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"peduncle": stalk(confidence=0.2)}, "not in sight"),
        ({"peduncle": stalk(confidence=0.9)}, "may not be this truss's"),
        ({"up": -UP}, "not above the fruit"),
        ({"peduncle": stalk(count=2)}, "too little"),
        ({"peduncle": stalk(radius=0.005)}, "as thick as a main stem"),
        ({"peduncle": stalk(error=0.004)}, "too uncertain"),
        ({"rachis": NOTHING}, "cannot be traced"),
        ({"rachis": RACHIS._replace(centres=RACHIS.centres - 0.01 * UP)}, "cannot be traced"),
        ({"rachis": RACHIS._replace(confidence=np.full(12, 0.7))}, "cannot be traced"),
        ({"rachis": IN_FRONT}, "may be the rachis"),
        ({"stems": stalk(x=0.009, radius=0.006, confidence=0.4)}, "too near a main stem"),
    ],
)
def test_one_doubt_is_enough_to_offer_no_cut(change, reason):
    cut = cut_of(**change)
    assert not cut.valid and reason in cut.reason


@pytest.mark.parametrize("seed", range(5))
def test_a_cut_keeps_clear_of_any_main_stem(seed):
    rng = np.random.default_rng(seed)
    peduncle = stalk(count=40)
    touching = peduncle.centres[rng.integers(40)] + rng.normal(size=(12, 3)) * 0.001
    stems = stalk(radius=0.006)._replace(centres=touching)
    cut = cut_of(peduncle._replace(confidence=rng.uniform(0.99, 1, 40)), stems)
    assert cut.valid and np.linalg.norm(touching - cut.pose.position, axis=1).min() > 0.011


@torch.inference_mode()
def test_no_close_up_is_taken_of_a_far_stemless_or_single_fruit_truss(pipeline, frame, result):
    crops = pipeline.cropper(frame.cloud())
    fruits = result.trusses[0].fruits
    near, far = np.array([[0, 0, 0.5], [0, 0, 0.9]])
    bases = [Base(0, far, fruits), Base(0, None, fruits), Base(0, near, fruits[:1])]
    cuts = replace(pipeline.describer.cutter, stalknet=None)(crops, bases)
    for cut, reason in zip(cuts, ["m away", "not in sight", "too few"], strict=True):
        assert not cut.valid and reason in cut.reason


@pytest.fixture
def cut_after(monkeypatch, pipeline, frame, result):
    """The cut that follows close-ups with these peduncles, of a straight measured stalk."""

    def cut(peduncles, length=0.07, lean=0.0):
        seen = (Stalks(peduncle, RACHIS, FAR_STEM, RAY) for peduncle in peduncles)
        monkeypatch.setattr(CloseUpCutter, "_look", lambda *a: dict(zip(a[-1], seen, strict=False)))
        measured = np.outer(np.arange(-0.04, length, 0.001), [lean, 1, 0]) + 0.498 * RAY
        with torch.inference_mode():
            crops = pipeline.cropper(frame.cloud())._replace(cloud=Cloud(np.float32(measured)))
        centre = np.array([0, 0.06, 0.53])
        fruit = replace(result.trusses[0].fruits[0], center=centre, diameter=0.03)
        return pipeline.describer.cutter(crops, [Base(0, np.array([0, 0, 0.5]), [fruit] * 2)])[0]

    return cut


@pytest.mark.parametrize(
    ("second", "valid"), [(stalk(), True), (stalk(confidence=0.9), False), (stalk(x=0.006), False)]
)
def test_a_second_close_up_must_agree(cut_after, second, valid):
    cut = cut_after([stalk(), second])
    assert cut.valid == valid and ("second close-up" in cut.reason) != valid


@pytest.mark.parametrize("lean", [0, 0.25])
@pytest.mark.parametrize(("length", "valid"), [(0.07, True), (0.2, False)])
def test_a_stalk_that_runs_on_past_the_fruit_is_a_stem(cut_after, lean, length, valid):
    cut = cut_after([stalk(), stalk()], length, lean)
    assert cut.valid == valid and ("past the fruit" in cut.reason) != valid


def test_an_upside_down_camera_cuts_once_a_target_frame_says_which_way_is_up(pipeline):
    def cuts(cloud):
        trusses = pipeline(cloud).trusses
        return np.array([truss.cut.pose.position for truss in trusses if truss.cut.valid])

    frames = simulate(SWEEPS["rows"]["de-leafed"], 12, TEST_SEED, surfaces=False)
    cloud = next(frame.cloud for frame in frames if len(cuts(frame.cloud)) > 1)
    half_turn = np.float32([-1, -1, 1])
    turned = replace(cloud, points=cloud.points * half_turn)
    snapshot = Snapshot({"cloud": cloud_message(make, header(make, 1, 0, "camera"), turned, {})})
    to_world = Transform(np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]]), np.zeros(3))
    assert not len(cuts(snapshot.cloud()))
    placed = cuts(snapshot.cloud(links=Links(to_target=to_world))) * half_turn
    assert np.linalg.norm(placed[:, None] - cuts(cloud), axis=-1).min() < 0.01


def test_every_invalid_cut_says_why(result):
    for truss in as_json(result)["trusses"]:
        assert truss["cut"]["valid"] == (truss["cut"]["reason"] == "")
        assert len(truss["cut"]["position"]) == 3


def test_a_plain_shape_has_no_cut_pose(tmp_path, frame):
    (tmp_path / "e.yaml").write_text("{members: [pcn], fruit_from: []}")
    shapes = Pipeline(Settings(str(tmp_path / "e.yaml")))(frame.cloud())
    expected = {"valid": False, "reason": "the ensemble reads no fruit or stem"}
    assert [shape["cut"] for shape in as_json(shapes)["trusses"]] == [expected] * 2
    assert all(0.2 < shape.observed.mean() < 0.9 and not shape.fruits for shape in shapes.trusses)
