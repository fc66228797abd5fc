from dataclasses import replace

import numpy as np
import pytest

from pcc_ensemble_ros.evaluation.scores import score
from pcc_ensemble_ros.evaluation.truth import LabelledFrame, TrueTruss
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.results import Fruit, Result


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
