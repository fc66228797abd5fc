"""Each rule that a valid cut must pass, alone."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from pcc_ensemble_ros.description import approach, cutter
from pcc_ensemble_ros.description.cut import Bearer, Site, Stalks, find_site
from pcc_ensemble_ros.description.cutter import Base
from pcc_ensemble_ros.description.stem import StemNodes
from pcc_ensemble_ros.description.survey import Survey
from pcc_ensemble_ros.evaluation.result_files import as_json
from pcc_ensemble_ros.evaluation.sweeps import SWEEPS, TEST_SEED, simulate
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.snapshots import Links, Snapshot
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.messages.clouds import cloud_message
from pcc_ensemble_ros.messages.for_bags import make_for_bag as make
from pcc_ensemble_ros.messages.geometry import header
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.results import Fruit
from pcc_ensemble_ros.settings import Settings

RAY, UP = np.array([0.0, 0, 1]), np.array([0.0, -1, 0])
FRUITS = [Fruit(np.array([x, 0.06, 0.53]), 0.03, 1, 1, 0.001, 1, False) for x in (-0.02, 0.02)] * 2


def stalk(x=0.0, height=0.0, count=20, radius=0.002, error=0.0005, confidence=0.999):
    """Votes a millimetre apart, up a line half a metre ahead."""
    centres = np.array([x, 0, 0.5]) + UP * (height + 0.001 * np.arange(count)[:, None])
    ones = np.ones(count)
    directions = np.tile(UP, (count, 1))
    return StemNodes(
        centres, directions, radius * ones, ones, ones, ones, error * ones, confidence * ones
    )


PEDUNCLE, NOTHING = stalk(), stalk(count=0)
RACHIS = stalk(height=-0.025)
STEM = stalk(height=0.03, radius=0.006, count=1)


def survey_of(peduncle=PEDUNCLE, owner=0, stems=NOTHING):
    """The linker's view of the fruits, of a peduncle and of main stems."""
    groups = [np.array([fruit.center for fruit in FRUITS]), peduncle.centres[::8], stems.centres]
    kinds = np.repeat([0, 1, 2], [len(group) for group in groups])
    return Survey(
        centres=np.concatenate(groups),
        radii=np.array([0.015, 0.002, 0.006])[kinds],
        directions=np.tile(UP, (len(kinds), 1)),
        is_fruit=kinds == 0,
        main_stem=1.0 * (kinds == 2),
        peduncle=1.0 * (kinds == 1),
        trusses=np.array([0, owner, -1])[kinds],
        attachment=np.ones(len(kinds)),
    )


BEARER = Bearer(FRUITS, PEDUNCLE, survey_of())


def site_of(peduncle=PEDUNCLE, stems=STEM, rachis=RACHIS, up=UP, **bearer):
    return find_site(Stalks(peduncle, rachis, stems), BEARER._replace(**bearer), up)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"peduncle": stalk(confidence=0.2)}, "not in sight"),
        ({"up": -UP}, "not above the fruit"),
        ({"peduncle": stalk(radius=0.005)}, "as thick as a main stem"),
        ({"rachis": NOTHING}, "traced to the fruit"),
        ({"rachis": stalk(height=-0.06)}, "traced to the fruit"),
        ({"rachis": stalk(height=-0.025, confidence=0.4)}, "traced to the fruit"),
        ({"stems": NOTHING}, "traced to a main stem"),
        ({"stems": stalk(height=0.07, radius=0.006)}, "traced to a main stem"),
        ({"survey": survey_of(owner=1)}, "the linker doubts"),
        ({"survey": survey_of(NOTHING)}, "the linker doubts"),
        ({"stem": stalk(x=0.02)}, "the trussnets doubt"),
        ({"rachis": PEDUNCLE}, "may be the rachis"),
        ({"stems": stalk(x=0.009, radius=0.006)}, "too near a main stem"),
        ({"survey": survey_of(stems=stalk(x=0.009))}, "too near a main stem"),
    ],
)
def test_one_doubt_is_enough_to_offer_no_cut(change, reason):
    assert isinstance(site_of(), Site)
    assert reason in site_of(**change)


def test_the_linker_traces_a_long_peduncle_beyond_the_close_up():
    far_stem = stalk(height=0.15, count=1)
    whole = survey_of(stalk(count=140), stems=far_stem)
    assert isinstance(site_of(stems=NOTHING, survey=whole), Site)
    assert "main stem" in site_of(stems=NOTHING, survey=survey_of(stems=far_stem))


@pytest.mark.parametrize("seed", range(5))
def test_a_cut_keeps_clear_of_any_main_stem(seed):
    rng = np.random.default_rng(seed)
    peduncle = stalk(count=50)
    touching = peduncle.centres[rng.integers(50)] + rng.normal(size=(20, 3)) * 0.001
    stems = stalk(radius=0.006)._replace(centres=touching)
    unsure = peduncle._replace(confidence=rng.uniform(0.99, 1, 50))
    site = site_of(unsure, stems, survey=survey_of(peduncle))
    gap = np.linalg.norm(touching - site.place, axis=1).min() - 0.006
    assert gap > 0.006 and site.clearance == pytest.approx(gap)


@pytest.fixture(scope="module")
def crops(pipeline, frame):
    with torch.inference_mode():
        return pipeline.cropper(frame.cloud())


def test_no_close_up_is_taken_of_a_far_or_stemless_truss(pipeline, crops):
    far = PEDUNCLE._replace(centres=PEDUNCLE.centres + 0.4 * RAY)
    bearers = [
        Bearer(FRUITS, far, survey_of(far)),
        Bearer(FRUITS, NOTHING, survey_of(NOTHING)),
        BEARER._replace(fruits=[]),
    ]
    blind = replace(pipeline.describer.cutter, stalknet=None)
    cuts = blind(crops, [Base(0, bearer) for bearer in bearers])
    for cut, reason in zip(cuts, ["m away", "not in sight", "not in sight"], strict=True):
        assert not cut.valid and reason in cut.reason and cut.confidence == 0


@pytest.fixture
def cut_after(monkeypatch, pipeline, crops):
    """The cut that follows two close-ups of a straight measured stalk, and other points."""

    def cut(second=PEDUNCLE, second_stems=STEM, length=0.07, lean=0.0, others=(), least=0.9):
        looks = iter([Stalks(PEDUNCLE, RACHIS, STEM), Stalks(second, RACHIS, second_stems)])
        monkeypatch.setattr(cutter, "_look", lambda *_, mirrored: {0: next(looks)})
        measured = np.outer(np.arange(-0.04, length, 0.0003), [lean, 1, 0]) + 0.498 * RAY
        cloud = Cloud(np.float32([*measured, *others]))
        strict = replace(pipeline.describer.cutter, least_confidence=least)
        return strict(crops._replace(cloud=cloud), [Base(0, BEARER)])[0]

    return cut


def test_a_cut_lies_on_the_peduncle_faces_the_plant_and_gives_its_measures(cut_after):
    cut = cut_after()
    assert cut.valid and not cut.reason and cut.confidence > 0.95
    np.testing.assert_allclose(cut.pose.position, [0, -0.01, 0.5], atol=0.006)
    axes = Rotation.from_quat(cut.pose.orientation).as_matrix()
    np.testing.assert_allclose(axes.T[[0, 2]], [UP, RAY], atol=1e-9)
    assert cut.diameter == pytest.approx(0.004) and 0 < cut.uncertainty < 0.003
    assert cut.clearance == pytest.approx(0.024 + cut.pose.position[1])


@pytest.mark.parametrize("second", [NOTHING, stalk(x=0.008)], ids=["unseen", "elsewhere"])
def test_a_second_close_up_must_agree(cut_after, second):
    cut = cut_after(second)
    assert not cut.valid and "second close-up doubts" in cut.reason and cut.pose


def test_a_cut_needs_the_least_confidence(cut_after):
    confidence = cut_after().confidence
    assert cut_after(least=confidence).valid
    assert "sure to be" in cut_after(least=confidence + 1e-6).reason


def test_a_stem_that_only_the_second_close_up_shows_is_kept_clear_of(cut_after):
    cut = cut_after(second_stems=stalk(x=0.009, radius=0.006))
    assert not cut.valid and "second close-up" in cut.reason


@pytest.mark.parametrize("lean", [0, 0.25])
@pytest.mark.parametrize(("length", "valid"), [(0.07, True), (0.2, False)])
def test_a_stalk_that_runs_on_past_the_fruit_is_a_stem(cut_after, lean, length, valid):
    cut = cut_after(length=length, lean=lean)
    assert cut.valid == valid and ("past the fruit" in cut.reason) != valid


def leaf(left, right):
    """Points of an upright sheet, 3 cm before the stalk."""
    return np.mgrid[left:right:0.002, -0.04:0.02:0.002, 0.47:0.471].reshape(3, -1).T


def test_the_approach_goes_round_a_leaf_and_a_wall_of_them_blocks_it(cut_after):
    cut = cut_after(others=leaf(-0.1, 0.01))
    way = Rotation.from_quat(cut.pose.orientation).apply([0, 0, 1])
    assert cut.valid and way[0] < -0.3 and abs(way @ UP) < 1e-9
    assert "blocked" in cut_after(others=leaf(-0.1, 0.1)).reason


@pytest.mark.parametrize("seed", range(8))
def test_next_to_nothing_was_measured_on_a_free_approach(seed):
    rng = np.random.default_rng(seed)
    clumps = rng.normal(size=(30, 1, 3)) * 0.03 + rng.normal(size=(30, 60, 3)) * 0.003
    offsets = clumps.reshape(-1, 3)
    along = Rotation.random(random_state=seed).apply([1.0, 0, 0])
    way = approach.free_approach(offsets, along, 0.002, RAY)
    path = -np.linspace(0.008 + approach.RADIUS, approach.LENGTH - approach.RADIUS, 200)[:, None]
    gaps = np.linalg.norm(offsets[:, None] - path * way, axis=-1).min(1)
    assert (gaps < approach.RADIUS).sum() <= 3 and abs(way @ along) < 1e-9 and way @ RAY > 0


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
    assert np.linalg.norm(placed[:, None] - cuts(cloud), axis=-1).min() < 0.015


def test_every_invalid_cut_says_why(result):
    for truss in as_json(result)["trusses"]:
        assert truss["cut"]["valid"] == (truss["cut"]["reason"] == "")
        assert len(truss["cut"]["position"]) == 3


def test_a_plain_shape_has_no_cut_pose(tmp_path, frame):
    (tmp_path / "e.yaml").write_text("{members: [pcn], fruit_from: []}")
    shapes = Pipeline(Settings(str(tmp_path / "e.yaml")))(frame.cloud())
    cuts = [shape["cut"] for shape in as_json(shapes)["trusses"]]
    assert [cut["reason"] for cut in cuts] == ["the ensemble reads no fruit or stem"] * 2
    assert not any(cut["valid"] or "position" in cut for cut in cuts)
    assert all(0.2 < shape.observed.mean() < 0.9 and not shape.fruits for shape in shapes.trusses)
