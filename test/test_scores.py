from dataclasses import replace

import numpy as np
import pytest

from pcc_ensemble_ros.evaluation.scores import score
from pcc_ensemble_ros.evaluation.truth import LabelledFrame, TrueTruss
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.results import Cut, Fruit, Pose, Result


def true_truss(xs, visible, surface=None):
    centres = np.array([[x, 0, 0.5] for x in xs])
    return TrueTruss(centres, np.full(len(xs), 0.03), np.array(visible), surface)


def fruit(x, inferred=False):
    return Fruit(np.array([x, 0, 0.5]), 0.031, 1, 1, 0.003, 1, inferred)


def summary(result, truths, reported, **changes):
    trusses = [replace(result.trusses[0], fruits=fruits, **changes) for fruits in reported]
    frame = LabelledFrame("", Cloud(np.array([[0, 0, 0.5]], np.float32)), truths)
    return score([(frame, Result(trusses))]).summary()


def test_fruit_scores_on_a_worked_example(result):
    truth = true_truss([0, 0.1, 0.2, 0.3, 0.4], [1, 1, 1, 0.1, 0])
    twice, beyond_radius, barely_seen = fruit(0.01), fruit(0.216), fruit(0.302)
    found = [fruit(0.001), twice, fruit(0.104), beyond_radius, barely_seen]
    scores = summary(result, [truth], [[*found, fruit(0.4, True), fruit(0.6, True)]])
    expected = {
        "recall": 2 / 3,
        "precision": 3 / 5,
        "centre_mm": 2,
        "diameter_mm": 1,
        "within_bound": 2 / 3,
        "inferred_right": 1 / 2,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("groups", "grouped"),
    [([[0, 0.1], [0.3]], 1), ([[0], [0.1], [0.3]], 0.5), ([[0, 0.1, 0.3]], 0), ([[0, 0.1]], 0.5)],
    ids=["right", "split", "merged", "missed"],
)
def test_grouping(result, groups, grouped):
    truths = [true_truss([0, 0.1], [1, 1]), true_truss([0.3], [1])]
    assert summary(result, truths, [list(map(fruit, xs)) for xs in groups])["grouped"] == grouped


def test_surface_scores_count_a_missed_truss(result):
    surface = np.array([[0, 0, 0.5], [0, 0, 0.52]])
    truths = [true_truss([0], [1], surface), true_truss([0.3], [1], surface + 0.3)]
    scores = summary(result, truths, [[fruit(0)]], cloud=Cloud(np.array([[0, 0, 0.502]])))
    expected = {"surface_mm": (2 + 10) / 2, "f5": 1 / 3, "on_surface": 1, "hidden_coverage": 0}
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-3)


def test_cut_scores_on_a_worked_example(result):
    """Five trusses, each 0.1 m along; a peduncle runs up from each, and a stem stands at 0.22."""
    truths = [
        replace(true_truss([x], [1]), peduncle=np.array([[x, -0.05, 0.5]]), peduncle_seen=seen)
        for x, seen in [(0, 0.03), (0.1, 0.03), (0.2, 0.03), (0.3, 0.03), (0.4, 0.01)]
    ]
    right, on_a_neighbour, on_the_stem, invalid, uncuttable = 0.004, 0, 0.212, 0.3, 0.4
    trusses = [
        replace(
            result.trusses[0],
            fruits=[fruit(0.1 * index)],
            cut=Cut(Pose(np.array([x, -0.05, 0.5]), np.array([0, 0, 0, 1])), x != invalid),
        )
        for index, x in enumerate([right, on_a_neighbour, on_the_stem, invalid, uncuttable])
    ]
    cloud = Cloud(np.array([[0, 0, 0.5]], np.float32))
    frame = LabelledFrame("", cloud, truths, stems=np.array([[0.22, -0.05, 0.5, 0.006]]))
    scores = score([(frame, Result(trusses))]).summary()
    expected = {"cuts": 4, "cuts_right": 0.5, "cuts_on_stem": 1, "cuttable": 4, "offered": 0.25}
    assert {name: scores[name] for name in expected} == expected
