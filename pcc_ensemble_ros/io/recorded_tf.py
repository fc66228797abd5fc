"""The transforms in a bag, for a replay that has no ROS to ask."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.headers import frame_of, seconds
from pcc_ensemble_ros.io.linking import ancestors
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
            child = stamped.child_frame_id.lstrip("/")
            parent = frame_of(stamped.header)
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

    def parents(self) -> dict[str, str]:
        return {child: link.parent for child, link in self._links.items()}

    def between(self, target: str, source: str, stamp: Any) -> Transform:
        """As in tf2, a zero stamp means the latest time that all links on the way have."""
        missing = f"no transform from '{source}' to '{target}'"
        parents = self.parents()
        up = [source, *ancestors(source, parents)]
        down = [target, *ancestors(target, parents)]
        shared = next((frame for frame in up if frame in down), None)
        if shared is None:
            raise InputError(f"{missing} in the recording")
        chains = [[self._links[f] for f in way[: way.index(shared)]] for way in (up, down)]
        ends = [link.times[-1] for chain in chains for link in chain if not link.static]
        time = stamp.sec + stamp.nanosec * 1e-9 or min(ends, default=0.0)
        from_source, from_target = (_along(chain, time) for chain in chains)
        if from_source is None or from_target is None:
            raise InputError(f"{missing} at the cloud's stamp")
        return from_target.inverse().after(from_source)


def _along(chain: list[_Link], time: float) -> Transform | None:
    whole = Transform.identity()
    for link in chain:
        step = link.at(time)
        if step is None:
            return None
        whole = step.after(whole)
    return whole
