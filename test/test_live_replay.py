"""The parts of a live replay that need no player."""

import pytest

pytest.importorskip("rclpy")
pytest.importorskip("pcc_ensemble_ros.msg", reason="the messages need a colcon build")

from rclpy.parameter import Parameter
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from pcc_ensemble_ros.ros.simulated_time import SimulatedTime

from ros_helpers import Process, entry_point, probing


def test_a_scorer_that_scored_nothing_fails_and_says_why(tmp_path):
    with Process(entry_point("scorer"), tmp_path) as scorer, probing() as probe:
        probe.await_diagnosis("nothing publishes")
        assert scorer.interrupt() == 1
        assert "scored 0 of 0 frames played: nothing came on /camera" in scorer.output


def test_a_frame_is_missed_only_once_simulated_time_has_passed():
    with probing() as probe:
        node = probe.node
        simulated = SimulatedTime(node)
        node.set_parameters([Parameter("use_sim_time", value=True)])
        assert not simulated.holds_back_frames(0)  # nothing drives the clock
        clock = node.create_publisher(Clock, "/clock", 1)

        def waits_at(seconds, received):
            time = Time(seconds=seconds).to_msg()
            probe.wait_for(
                lambda: node.get_clock().now().to_msg() == time,
                lambda: clock.publish(Clock(clock=time)),
            )
            return simulated.holds_back_frames(received)

        assert waits_at(100, 0) and waits_at(101, 0)
        assert not waits_at(110, 0)
        assert waits_at(111, 1)
        assert waits_at(100, 1)  # the bag loops
        assert not waits_at(110, 1)
