import numpy as np
from scipy.spatial.transform import Rotation

from pcc_ensemble_ros.description.cut import find_cut
from pcc_ensemble_ros.description.stem import StemNodes, trace_stem
from pcc_ensemble_ros.results import Pose

RAY, GUESS = np.array([0.0, 0, 1]), Pose(np.zeros(3), np.array([0.0, 0, 0, 1]))


def hanging_stem(visible):
    """Twelve nodes down the y axis, the first three being peduncle, and a pedicel; shuffled."""
    centres = np.array([[0, 0.01 * i, 0.5] for i in range(12)] + [[0.02, 0.11, 0.5]])
    index = np.arange(13)
    directions = np.tile([0.0, -1, 0], (13, 1))
    small = np.full(13, 0.002)
    nodes = (
        centres,
        directions,
        small,
        index < 12,
        index < 3,
        np.full(13, visible),
        small,
        index >= 0,
    )
    order = np.random.default_rng(0).permutation(13)
    return StemNodes(*(np.asarray(column, float)[order] for column in nodes))


def test_the_line_runs_from_base_to_tip_without_pedicels():
    np.testing.assert_allclose(trace_stem(hanging_stem(1)), [[0, 0.01 * i, 0.5] for i in range(12)])


def test_the_cut_lies_on_the_peduncle_and_faces_the_plant():
    cut = find_cut(hanging_stem(1), RAY, GUESS)
    assert cut.valid
    np.testing.assert_allclose(cut.pose.position, [0, 0.01, 0.5])
    axes = Rotation.from_quat(cut.pose.orientation).as_matrix()
    np.testing.assert_allclose(axes.T[[0, 2]], [[0, -1, 0], RAY], atol=1e-9)


def test_an_unseen_peduncle_gives_no_valid_cut():
    assert not find_cut(hanging_stem(0), RAY, GUESS).valid
