import numpy as np

from pcc_ensemble_ros.description.stem import StemNodes, trace_stem


def hanging_stem():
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
        np.ones(13),
        small,
        index >= 0,
    )
    order = np.random.default_rng(0).permutation(13)
    return StemNodes(*(np.asarray(column, float)[order] for column in nodes))


def test_the_line_runs_from_base_to_tip_without_pedicels():
    np.testing.assert_allclose(trace_stem(hanging_stem()), [[0, 0.01 * i, 0.5] for i in range(12)])
