"""The scoring node's joining of messages."""

from made_results import hanging_truss

from pcc_ensemble_ros.evaluation.live_frames import LiveFrames
from pcc_ensemble_ros.messages.clouds import completed_message
from pcc_ensemble_ros.messages.for_bags import make_for_bag as make
from pcc_ensemble_ros.messages.geometry import header
from pcc_ensemble_ros.messages.trusses import trusses_message
from pcc_ensemble_ros.results import Result


def lap(truss_id):
    """One frame's messages, with the stamp that it has on every lap."""
    stamped = header(make, 5, 0, "world")
    result = Result([hanging_truss((0, 0, 0.5), truss_id)])
    cloud = completed_message(make, stamped, result)
    trusses = trusses_message(make, stamped, result)
    played = {"cloud": cloud, "truth": trusses, "surfaces": cloud}
    return played | {"trusses": trusses, "completed": cloud}


def joined(frames, messages):
    return list(filter(None, (frames.add(role, message) for role, message in messages.items())))


def test_each_lap_is_joined_once():
    frames = LiveFrames()
    for truss_id in range(3):
        (frame,) = joined(frames, lap(truss_id))
        assert frame["trusses"].trusses[0].id == truss_id


def test_a_cloud_left_from_an_earlier_lap_is_not_joined_to_new_trusses():
    frames = LiveFrames()
    frames.add("completed", lap(0)["completed"])
    second = lap(1)
    (frame,) = joined(frames, second)
    assert frame["completed"] is second["completed"]
