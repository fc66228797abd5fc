"""The transforms in a bag, for a replay that has no ROS to ask."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.snapshots import seconds
from pcc_ensemble_ros.io.transform import Transform

_KEPT_SECONDS = 10.0
_ROUNDING = 1e-6


@dataclass
class _Link:
    parent: str
    static: bool
    times: list[float] = field(default_factory=list)
    transforms: list[Transform] = field(default_factory=list)

    def at(self, time: float) -> Transform | None:
        if self.static:
            return self.transforms[-1]
        after = bisect_left(self.times, time - _ROUNDING)
        if after < len(self.times) and self.times[after] <= time + _ROUNDING:
            return self.transforms[after]
        if not 0 < after < len(self.times):
            return None
        first, last = self.times[after - 1 : after + 1]
        return self.transforms[after - 1].towards(
            self.transforms[after], (time - first) / (last - first)
        )


class RecordedTf:
    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}

    def add(self, message: Any, static: bool) -> None:
        for stamped in message.transforms:
            child, parent = stamped.child_frame_id.lstrip("/"), stamped.header.frame_id.lstrip("/")
            time, link = seconds(stamped.header), self._links.get(child)
            try:
                transform = Transform.from_message(stamped.transform)
            except ValueError:  # no rotation at all; tf2 drops these too
                continue
            if not link or static or link.parent != parent or time < link.times[-1] - 1:
                link = self._links[child] = _Link(parent, static)
            place = bisect_left(link.times, time)
            link.times.insert(place, time)
            link.transforms.insert(place, transform)
            stale = bisect_left(link.times, link.times[-1] - _KEPT_SECONDS)
            del link.times[:stale], link.transforms[:stale]

    def _ancestors(self, frame: str, time: float) -> dict[str, Transform]:
        """From `frame` to itself and to each ancestor that is known at that time."""
        found = {frame: Transform.identity()}
        while (link := self._links.get(frame)) and link.parent not in found:
            if (step := link.at(time)) is None:
                break
            found[link.parent], frame = step.after(found[frame]), link.parent
        return found

    def look_up(self, target: str, header: Any) -> Transform:
        up, down = (
            self._ancestors(f.lstrip("/"), seconds(header)) for f in (header.frame_id, target)
        )
        if shared := [frame for frame in up if frame in down]:
            return down[shared[0]].inverse().after(up[shared[0]])
        raise InputError(
            f"no transform from '{header.frame_id}' to '{target}' at the cloud's stamp"
        )
