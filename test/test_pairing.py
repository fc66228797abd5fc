"""Which messages are taken to be of one frame. Each carries its frame's number as its data."""

from types import SimpleNamespace

import numpy as np
import pytest

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.pairing import PATIENCE, Gatherer

MS = 10**6
START = 1_700_000_000 * 10**9


def message(stamp, number):
    sec, nanosec = divmod(int(stamp), 10**9)
    header = SimpleNamespace(stamp=SimpleNamespace(sec=sec, nanosec=nanosec))
    return SimpleNamespace(header=header, data=number)


def numbers(snapshots):
    return [tuple(each.data for each in snapshot.messages.values()) for snapshot in snapshots]


def gathered(events, roles=("depth", "colour")):
    """`events` are (role, stamp, frame number), in the order of arrival."""
    gatherer = Gatherer(roles, max_skew=0.02)
    found = [s for role, *sent in events for s in gatherer.add(role, message(*sent))]
    return found + gatherer.finish()


def stream(rate, offsets, delays, frames=24, lost=lambda role, number: False, jitter=lambda: 0):
    """Each role's stamps are off by milliseconds, and its messages are late by frames."""
    order = sorted((n + delay, role, n) for role, delay in delays.items() for n in range(frames))
    return [
        (role, START + round(n * 1e9 / rate + (offsets.get(role, 0) + jitter()) * MS), n)
        for _, role, n in order
        if not lost(role, n)
    ]


@pytest.mark.parametrize("rate", [1, 30, 60, 200])
@pytest.mark.parametrize("offset", [0, -2, 2])
@pytest.mark.parametrize("delay", [-2.5, 0.5])
def test_every_frame_gets_its_own_partners(rate, offset, delay):
    delays = {"depth": 0, "colour": delay, "mask": 6.2}
    events = stream(rate, {"colour": offset, "mask": offset}, delays)
    assert numbers(gathered(events, delays)) == [(n, n, n) for n in range(24)]


@pytest.mark.parametrize("seed", range(8))
def test_lost_messages_cost_their_own_frames_alone(seed):
    rng = np.random.default_rng(seed)
    for rate in 30, 60, 90:
        for offset in 0, 3, -3:
            kept = {role: rng.random(24) > 0.25 for role in ("depth", "colour")}
            delays = {"depth": 0, "colour": rng.uniform(-2, 2)}
            events = stream(rate, {"colour": offset}, delays, lost=lambda r, n, k=kept: not k[r][n])
            whole = np.flatnonzero(kept["depth"] & kept["colour"])
            assert numbers(gathered(events)) == [(n, n) for n in whole]


@pytest.mark.parametrize("offset", [0, 10, -10])
def test_jittery_stamps_still_pair(offset):
    rng = np.random.default_rng(0)
    delays = {"depth": 0, "colour": 0.5}
    events = stream(30, {"colour": offset}, delays, jitter=lambda: rng.uniform(-1.5, 1.5))
    assert numbers(gathered(events)) == [(n, n) for n in range(24)]


@pytest.mark.parametrize(
    "arrivals",
    [
        "c0 d1",  # a recording of two halves
        "d0 c1",
        "c0 d1 c1 d2",  # it starts and ends between a frame's messages
        "d0 c1 d2 c3 d4 c5 d6 c7",  # every other message is lost
        "d0 c0 d4 c5 d9 c8 d14 c15 d20 c20",  # most are lost
        "d0 d4 c5 d9 c12 d15",
    ],
)
def test_a_neighbour_never_stands_in_at_60_hz(arrivals):
    roles = {"d": "depth", "c": "colour"}
    sent = [(roles[word[0]], int(word[1:])) for word in arrivals.split()]
    found = gathered([(role, START + n * 16_666_667, n) for role, n in sent])
    assert numbers(found) == [(n, n) for r, n in sent if r == "depth" and ("colour", n) in sent]


def test_a_steady_offset_adds_no_delay_and_a_lone_frame_little():
    gatherer = Gatherer(["depth", "colour"], max_skew=0.02)
    assert not gatherer.add("depth", message(START, 0))
    assert not gatherer.add("colour", message(START + 5 * MS, 0))
    assert numbers(gatherer.due(PATIENCE + 1)) == [(0, 0)]
    assert not gatherer.add("depth", message(START + 10**10, 1), 10**10)
    assert numbers(gatherer.add("colour", message(START + 10**10 + 5 * MS, 1), 10**10)) == [(1, 1)]


def test_a_slow_detectors_mask_goes_to_its_own_frame_alone():
    delays = {"cloud": 0, "mask": 9.5}
    events = stream(60, {"mask": -1}, delays, 100, lambda role, n: role == "mask" and n % 30)
    assert numbers(gathered(events, delays)) == [(n, n) for n in (0, 30, 60, 90)]


def test_pairing_goes_on_when_a_bag_loops():
    lap = stream(60, {"colour": 2}, {"depth": 0, "colour": 0.5})
    assert numbers(gathered(lap[1:] + lap)) == [(n, n) for n in [*range(1, 24), *range(24)]]


@pytest.mark.parametrize(("stamp", "cause"), [(0, "are zero"), (START, "do not advance")])
def test_stamps_that_tell_nothing_are_refused(stamp, cause):
    events = [(role, stamp, n) for n in range(4) for role in ("colour", "depth")]
    found = gathered(events[:1] + events[2:])
    assert len(found) == 3
    for snapshot in found:
        with pytest.raises(InputError, match=cause):
            snapshot.cloud()
    assert not any(snapshot.fault for snapshot in gathered(events[1::2], ["depth"]))


def test_an_unstamped_partner_is_named():
    gatherer = Gatherer(["cloud", "mask"], max_skew=0.02)
    assert not gatherer.add("cloud", message(START, 0)) + gatherer.add("mask", message(0, 0))
    assert gatherer.why_unpaired() == "the mask messages have a stamp of zero"
