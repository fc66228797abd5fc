"""Main stems, each point's fruit, and the messages that carry them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from pcc_ensemble_ros.description.main_stems import trace_main_stems
from pcc_ensemble_ros.description.survey import Survey
from pcc_ensemble_ros.evaluation.result_files import as_json
from pcc_ensemble_ros.evaluation.scores import score
from pcc_ensemble_ros.evaluation.truth import label_simulated
from pcc_ensemble_ros.io.bags import Bag, writing_bag
from pcc_ensemble_ros.io.pointcloud2 import read_columns
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.mapping.tracking import Tracker
from pcc_ensemble_ros.messages.for_bags import make_for_bag as make
from pcc_ensemble_ros.messages.geometry import header
from pcc_ensemble_ros.messages.outputs import OUTPUTS
from pcc_ensemble_ros.results import ON_STEM
from pcc_ensemble_ros.simulation.showcase import DEMO_SEED, demo_frame

UP = np.array([0.0, -1, 0])
TO_WORLD = Transform(Rotation.from_rotvec([1, -2, 0.5]).as_matrix(), np.array([3, -2, 1.0]))


@pytest.fixture(scope="module")
def row():
    return label_simulated("", demo_frame(DEMO_SEED), surfaces=False, farthest=1.0)


@pytest.fixture(scope="module")
def found(pipeline, row):
    return pipeline(row.cloud)


@pytest.mark.parametrize("seed", range(5))
def test_stems_that_cross_or_pass_behind_a_fruit_stay_whole_and_apart(seed):
    rng = np.random.default_rng(seed)
    heights = np.delete(np.arange(-10, 11), [4, 5]) * 0.02
    directions = np.array([[0.5, -0.87, 0], [-0.5, -0.87, 0]])
    lines = heights[:, None] * directions[:, None] + [[[0, 0, 0.5]], [[0, 0, 0.515]]]
    centres = lines.reshape(-1, 3) + rng.normal(size=(2 * len(heights), 3)) * 5e-4
    signs = rng.choice([-1, 1], (len(centres), 1))
    ones = np.ones(len(centres))
    pieces = Survey(
        centres,
        0.006 * ones,
        directions.repeat(len(heights), 0) * signs,
        ones < 0,
        ones,
        0 * ones,
        -ones,
        ones,
    )
    stems = trace_main_stems(pieces.take(rng.permutation(len(centres))), UP)
    traced = sorted((stem.points for stem in stems), key=lambda points: points[0, 2])
    np.testing.assert_allclose(traced, lines, atol=0.003)


def test_the_demos_stems_are_traced_and_kept_out_of_its_crops(row, found):
    scores = score([(row, found)]).summary()
    assert sum(len(stem.points) for stem in found.stems) > 40
    assert scores["stems_right"] > 0.9 and scores["stem_radius_mm"] < 1
    assert scores["crops_with_stem"] < 0.1 and scores["grouped"] > 0.7
    assert scores["cuts"] > 1 and scores["cuts_right"] == 1


def test_a_users_mask_still_gets_stems_and_cuts(pipeline, row, found):
    labels = np.zeros(len(row.cloud), int)
    tree = KDTree(row.cloud.points)
    for number, truss in enumerate(found.trusses, start=1):
        labels[tree.query(truss.crop.points)[1]] = number
    masked = pipeline(replace(row.cloud, labels=labels))
    assert len(masked.stems) == len(found.stems)
    assert any(truss.cut.valid for truss in masked.trusses)


def test_stored_messages_tie_each_point_to_its_fruits_ellipsoid(tmp_path, found):
    tracked = Tracker()(found, TO_WORLD, 0)
    with writing_bag(tmp_path / "bag") as write:
        for name, (_, build) in OUTPUTS.items():
            write(f"/{name}", 1, build(make, header(make, 1, 0, "world"), tracked))
    bag = Bag(tmp_path / "bag")
    messages = {record.topic[1:]: message for record, message in bag.messages(bag.topics)}

    columns = {name: each.ravel() for name, each in read_columns(messages["completed"]).items()}
    points = np.column_stack([columns[axis] for axis in "xyz"])
    assert 0.01 < (columns["fruit_id"] == ON_STEM).mean() < 0.3
    claimed = columns["fruit_id"] == ON_STEM
    for fruit in messages["structure"].fruits:
        own = (columns["truss_id"] == fruit.truss_id) & (columns["fruit_id"] == fruit.fruit_id)
        at, turn, semi = fruit.pose.position, fruit.pose.orientation, fruit.semi_axes
        rotation = Rotation.from_quat([turn.x, turn.y, turn.z, turn.w])
        local = rotation.inv().apply(points[own] - [at.x, at.y, at.z]) / [semi.x, semi.y, semi.z]
        np.testing.assert_allclose(np.linalg.norm(local, axis=1), 1, atol=2e-3)
        claimed |= own
    assert claimed.all()

    for message, stem in zip(messages["structure"].stems, found.stems, strict=True):
        line = [[node.x, node.y, node.z] for node in message.points]
        np.testing.assert_allclose(line, TO_WORLD(stem.points), atol=1e-5)
        np.testing.assert_array_equal(message.radii, stem.radii)
    drawn = [marker for marker in messages["markers"].markers if marker.ns == "main_stems"]
    assert len(drawn) == len(found.stems) == len(as_json(tracked)["stems"])
    for cut, truss in zip(messages["cuts"].cuts, tracked.trusses, strict=True):
        assert (cut.truss_id, cut.valid, cut.reason) == (
            truss.id,
            truss.cut.valid,
            truss.cut.reason,
        )
        assert cut.confidence == pytest.approx(truss.cut.confidence)
