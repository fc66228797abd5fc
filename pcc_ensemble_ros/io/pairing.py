"""Decides by their stamps which messages of several topics show the same moment.

Equal stamps always pair. Stamps that differ pair only if neither message can belong to a
neighbouring frame, which is judged from the stamps that both topics have had lately.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from pcc_ensemble_ros.io.headers import nanoseconds
from pcc_ensemble_ros.io.snapshots import INFO_ROLES, Snapshot

PATIENCE = 500_000_000  # nanoseconds that a frame waits to learn whether a nearer partner follows
_WAITING = 16  # messages of each topic: half a second at 30 Hz, for a detector's mask to come
_REMEMBERED = 64  # stamps of each topic
_PERIOD_SHARE = 0.45  # of the time between frames; at a half, a neighbour is as near
_JITTER_SHARE = 0.4  # of max_skew, by which an offset may stray: less than a frame at 120 Hz
_SAME_OFFSET = 2_000_000  # nanoseconds


class _Entry(NamedTuple):
    stamp: int
    arrived: int
    message: Any


class _Topic:
    def __init__(self) -> None:
        self.waiting: deque[_Entry] = deque(maxlen=_WAITING)
        self.stamps: deque[int] = deque(maxlen=_REMEMBERED)
        self.offset: int | None = None  # from the leading topic, in the last snapshot
        self.stuck = False  # whether its last two messages differ in content but not in stamp
        self._content: Any = None

    def add(self, entry: _Entry) -> None:
        content: Any = getattr(entry.message, "data", None)
        repeated = bool(self.stamps) and entry.stamp == self.stamps[-1]
        self.stuck = repeated and not np.array_equal(content, self._content)
        self._content = content
        self.waiting.append(entry)
        self.stamps.append(entry.stamp)

    def nearest(self, stamp: int) -> _Entry | None:
        """Of equally near ones, the newest."""
        return min(reversed(self.waiting), key=lambda e: abs(e.stamp - stamp), default=None)

    def drop_through(self, entry: _Entry) -> None:
        while self.waiting.popleft() is not entry:
            pass

    def period(self) -> float:
        """The lower quartile of its gaps, as dropped messages lengthen some and jitter shortens
        others. Infinite until there is a gap.
        """
        gaps = np.sort(np.diff(np.unique(self.stamps)))
        return float(gaps[len(gaps) // 4]) if len(gaps) else np.inf


class Gatherer:
    """The first role leads. Camera info is not waited for anew: the nearest so far holds."""

    def __init__(self, roles: Iterable[str], max_skew: float) -> None:
        self._topics = {role: _Topic() for role in roles}
        self._lead = next(iter(self._topics), "")
        self._partners = [role for role in list(self._topics)[1:] if role not in INFO_ROLES]
        self._max_skew = round(max_skew * 1e9)
        self._jitter = _JITTER_SHARE * self._max_skew

    def add(self, role: str, message: Any, now: int = 0) -> list[Snapshot]:
        """The snapshots that this message completes, oldest first. `now` is in nanoseconds."""
        self._topics[role].add(_Entry(nanoseconds(message.header), now, message))
        return self.due(now)

    def finish(self) -> list[Snapshot]:
        """The last snapshots, once no more messages will come."""
        return self.due(np.inf)

    def due(self, now: float) -> list[Snapshot]:
        """The snapshots that have no more to wait for, oldest first."""
        leads = self._topics[self._lead]
        entries = list(leads.waiting)
        for index in reversed(range(len(entries))):
            about_to_go = index == 0 and len(entries) == _WAITING
            last_chance = about_to_go or now - entries[index].arrived > PATIENCE
            if self._match(entries[index], last_chance):
                taken = [self._take(entry) for entry in entries[: index + 1]]
                leads.drop_through(entries[index])
                return [snapshot for snapshot in taken if snapshot]
        return []

    def why_unpaired(self) -> str:
        stamped = [(role, self._topics[role].stamps) for role in (self._lead, *self._partners)]
        for role, stamps in stamped:
            if stamps and not stamps[-1]:
                return f"the {role} messages have a stamp of zero"
        return "their stamps differ by more than max_skew, or by about half a frame or more"

    def _match(self, lead: _Entry, last_chance: bool) -> dict[str, _Entry] | None:
        found = {self._lead: lead}
        for role, topic in list(self._topics.items())[1:]:
            entry = topic.nearest(lead.stamp)
            if entry is None:
                return None
            if role in self._partners and not self._belong(lead, entry, topic, last_chance):
                return None
            found[role] = entry
        return found

    def _belong(self, lead: _Entry, partner: _Entry, topic: _Topic, last_chance: bool) -> bool:
        offset = partner.stamp - lead.stamp
        if offset == 0:
            return True
        if abs(offset) > self._max_skew:
            return False
        leads = self._topics[self._lead]
        as_before = topic.offset is not None and abs(offset - topic.offset) <= _SAME_OFFSET
        both_went_on = min(leads.stamps[-1], topic.stamps[-1]) > max(lead.stamp, partner.stamp)
        if not (as_before or both_went_on or last_chance):
            return False
        nearest_lead = min(abs(partner.stamp - stamp) for stamp in leads.stamps)
        nearest_partner = min(abs(lead.stamp - stamp) for stamp in topic.stamps)
        if min(nearest_lead, nearest_partner) < abs(offset):
            return False
        period = min(each.period() for each in self._topics.values())
        steady = abs(offset - self._usual_offset(topic)) <= self._jitter
        return steady and abs(offset) < _PERIOD_SHARE * period

    def _usual_offset(self, topic: _Topic) -> int:
        """The smallest of late. One that was seen only once may be that of two neighbours."""
        lead_stamps = np.unique(self._topics[self._lead].stamps)
        offsets = np.subtract.outer(np.unique(topic.stamps), lead_stamps).ravel()
        smallest = int(offsets[np.abs(offsets).argmin()])
        return smallest if np.sum(np.abs(offsets - smallest) <= self._jitter) > 1 else 0

    def _take(self, lead: _Entry) -> Snapshot | None:
        found = self._match(lead, last_chance=True)
        if found is None:
            return None
        for role in self._partners:
            self._topics[role].offset = found[role].stamp - lead.stamp
            self._topics[role].drop_through(found[role])
        messages = {role: entry.message for role, entry in found.items()}
        return Snapshot(messages, lead.arrived, self._fault(lead))

    def _fault(self, lead: _Entry) -> str:
        """The order of arrival is no guide: one lost message would shift every later pair."""
        roles = self._lead, *self._partners
        stuck = any(self._topics[role].stuck for role in roles)
        if not self._partners or (lead.stamp and not stuck):
            return ""
        return (
            f"the stamps of {' and '.join(roles)} {'do not advance' if lead.stamp else 'are zero'}"
            ", so nothing tells which belong together; stamp each with the time of its capture"
        )
