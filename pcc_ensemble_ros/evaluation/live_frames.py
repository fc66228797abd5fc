"""Joins a live node's results to the clouds and truth that a bag plays, lap after lap."""

from __future__ import annotations

from typing import Any

import numpy as np

from pcc_ensemble_ros.io.pointcloud2 import read_columns

ROLES = "cloud", "truth", "surfaces", "trusses", "completed"
_MOST_WAITING = 32  # frames


def _same_trusses(trusses: Any, completed: Any) -> bool:
    """Stamps repeat when a bag loops, but the tracker's ids do not."""
    ids = np.unique(read_columns(completed)["truss_id"]).tolist() if completed.width else []
    return {truss.id for truss in trusses.trusses} == set(ids)


class LiveFrames:
    def __init__(self) -> None:
        self._waiting: dict[tuple[int, int], dict[str, Any]] = {}  # by stamp, the stalest first

    def add(self, role: str, message: Any) -> dict[str, Any] | None:
        """The messages, by role, of the frame that this one completes."""
        stamp = message.header.stamp.sec, message.header.stamp.nanosec
        frame = self._waiting.pop(stamp, {}) | {role: message}
        if len(frame) == len(ROLES) and _same_trusses(frame["trusses"], frame["completed"]):
            return frame
        self._waiting[stamp] = frame
        if len(self._waiting) > _MOST_WAITING:
            del self._waiting[next(iter(self._waiting))]
        return None
