from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.mapping.moving import moved
from pcc_ensemble_ros.mapping.tracking import Tracker
from pcc_ensemble_ros.results import Result

from helpers import centres

STILL, PIVOT = Transform.identity(), np.array([0, 0, 0.5])


def swung(degrees):
    turn = Rotation.from_euler("y", degrees, degrees=True).as_matrix()
    return Transform(turn, PIVOT - turn @ PIVOT)


def jittered(result, rng, deviation=0.001):
    def fruit(exact):
        return replace(
            exact, center=exact.center + rng.normal(size=3) * deviation, uncertainty=2.5 * deviation
        )

    return Result([replace(t, fruits=[fruit(f) for f in t.fruits]) for t in result.trusses])


def ids(result):
    return sorted((truss.id, [fruit.id for fruit in truss.fruits]) for truss in result.trusses)


def fruits(result):
    return [fruit for truss in result.trusses for fruit in truss.fruits]


def error(found, truth):
    return np.mean(
        [
            np.linalg.norm(a.center - b.center)
            for a, b in zip(fruits(found), fruits(truth), strict=True)
        ]
    )


def test_moving_a_result_moves_every_part_alike(result):
    transform = Transform(Rotation.random(random_state=0).as_matrix(), np.array([1.0, 2, 3]))
    for before, after in zip(result.trusses, moved(result, transform).trusses, strict=True):
        for pose_of in (lambda t: t.pose, lambda t: t.cut.pose):
            local = [
                Rotation.from_quat(pose_of(t).orientation)
                .inv()
                .apply(
                    np.vstack([t.cloud.points, t.crop.points, t.stem, t.fruits[0].center])
                    - pose_of(t).position
                )
                for t in (before, after)
            ]
            np.testing.assert_allclose(*local, atol=1e-5)
        np.testing.assert_allclose(after.pose.position, transform(before.pose.position))


def test_new_directions_sharpen_estimates_and_ids_last(result):
    tracker, rng = Tracker(), np.random.default_rng(0)
    seen = [
        tracker(jittered(moved(result, swung(7 * step).inverse()), rng), swung(7 * step), step)
        for step in range(10)
    ]
    assert all(ids(each) == ids(seen[0]) for each in seen)
    assert error(seen[-1], result) < 0.6 * error(seen[0], result)
    assert np.mean([fruit.uncertainty for fruit in fruits(seen[-1])]) < 0.002


def test_a_still_camera_or_a_paused_clock_adds_no_certainty(result):
    tracker = Tracker()
    *_, last = (tracker(result, STILL, 5.0) for _ in range(30))
    assert [f.uncertainty for f in fruits(last)] == pytest.approx(
        [f.uncertainty for f in fruits(result)]
    )
    np.testing.assert_allclose(centres(last), centres(result), atol=1e-6)


def test_a_swaying_truss_is_followed_without_lag(result):
    tracker, exact = Tracker(), jittered(result, np.random.default_rng(0))
    first = tracker(exact, STILL, 0)
    for step in range(1, 8):
        swayed = moved(exact, Transform(np.eye(3), np.array([0.006 * step, 0, 0])))
        found = tracker(swayed, STILL, step / 10)
        assert ids(found) == ids(first) and error(found, swayed) < 1e-4


def test_ids_survive_a_gap_and_a_change_of_order_but_not_a_jump_back_in_time(result):
    tracker = Tracker()
    first = tracker(result, STILL, 100)
    tracker(Result(), STILL, 101)
    assert ids(tracker(Result(result.trusses[::-1]), STILL, 110)) == ids(first)
    looped = tracker(result, STILL, 100)
    assert not {truss.id for truss in looped.trusses} & {truss.id for truss in first.trusses}


def test_a_truss_that_splits_keeps_its_id_in_the_larger_part(result):
    tracker, truss = Tracker(), max(result.trusses, key=lambda t: len(t.fruits))
    tracker(Result([truss]), STILL, 0)
    parts = [replace(truss, fruits=truss.fruits[:1]), replace(truss, fruits=truss.fruits[1:])]
    assert [part.id for part in tracker(Result(parts), STILL, 1).trusses] == [1, 0]
