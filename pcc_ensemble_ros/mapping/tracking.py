"""Follows trusses and fruits from frame to frame, in a frame that stands still."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from itertools import count

import numpy as np
from scipy.optimize import linear_sum_assignment

from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.mapping.fruit_track import FruitTrack, bound_of
from pcc_ensemble_ros.mapping.moving import moved
from pcc_ensemble_ros.results import Fruit, Result

BACK_IN_TIME = 0.5  # seconds; a smaller step back is only messages out of order
_REMEMBERED_SECONDS = 30.0
_MOST_TRACKS = 2000
_LEAST_TO_SWAY = 2  # fruits; a lone one that moves simply starts afresh


def match(found: np.ndarray, centres: np.ndarray, diameters: np.ndarray) -> dict[int, int]:
    """Indices of `found` to those of `centres`, one to one, that lie within the radius."""
    distances = np.linalg.norm(found.reshape(-1, 1, 3) - centres.reshape(-1, 3), axis=-1)
    within = distances < diameters / 2
    pairs = zip(*linear_sum_assignment(np.where(within, distances, 1e3)), strict=True)
    return {int(row): int(column) for row, column in pairs if within[row, column]}


class Tracker:
    def __init__(self) -> None:
        self._tracks: list[FruitTrack] = []
        self._truss_ids = count()
        self._fruit_ids = count()
        self._time = -np.inf

    def forget(self) -> None:
        """Ids are still never used twice."""
        self._tracks = []

    def __call__(
        self, result: Result, to_target: Transform, time: float, camera: np.ndarray | None = None
    ) -> Result:
        """The result in the target frame, with lasting ids and each fruit's views fused.

        `camera` is the camera's position in the result's frame, if that is not the origin.
        """
        seen_from = to_target.translation if camera is None else to_target(camera)
        if time < self._time - BACK_IN_TIME:
            self.forget()
        self._time = time
        result = moved(result, to_target)
        recent = [track for track in self._tracks if time - track.last_seen < _REMEMBERED_SECONDS]
        self._tracks = sorted(recent, key=lambda track: track.last_seen)[-_MOST_TRACKS:]
        pairs = self._associate(result)
        trusses = []
        for truss, own, truss_id in zip(result.trusses, pairs, self._name(pairs), strict=True):
            self._follow_sway(truss_id, own)
            fruits = []
            for fruit, track in own:
                if track is None:
                    track = FruitTrack(next(self._fruit_ids), truss_id, time)
                    self._tracks.append(track)
                track.truss = truss_id
                track.last_seen = time
                fruits.append(track.see(fruit, seen_from))
            trusses.append(replace(truss.with_fruits(fruits), id=truss_id))
        return replace(result, trusses=trusses)

    def _associate(self, result: Result) -> list[list[tuple[Fruit, FruitTrack | None]]]:
        matches = match(
            np.array([fruit.center for truss in result.trusses for fruit in truss.fruits]),
            np.array([track.center for track in self._tracks]),
            np.array([track.diameter for track in self._tracks]),
        )
        tracks = (self._tracks[matches[i]] if i in matches else None for i in count())
        return [[(fruit, next(tracks)) for fruit in truss.fruits] for truss in result.trusses]

    def _name(self, pairs: list[list[tuple[Fruit, FruitTrack | None]]]) -> list[int]:
        """Each earlier id goes to the truss that now holds most of its fruits."""
        votes = Counter((row, t.truss) for row, own in enumerate(pairs) for _, t in own if t)
        names: dict[int, int] = {}
        for (row, truss_id), _ in votes.most_common():
            if row not in names and truss_id not in names.values():
                names[row] = truss_id
        return [names[row] if row in names else next(self._truss_ids) for row in range(len(pairs))]

    def _follow_sway(self, truss_id: int, own: list[tuple[Fruit, FruitTrack | None]]) -> None:
        """When its fruits have moved together, by more than errors explain, so do its tracks."""
        known = [(fruit, track) for fruit, track in own if track]
        if len(known) >= _LEAST_TO_SWAY:
            offset = np.median([fruit.center - track.center for fruit, track in known], axis=0)
            if np.linalg.norm(offset) > np.median([bound_of(fruit) for fruit, _ in known]):
                for track in self._tracks:
                    if track.truss == truss_id:
                        track.shift(offset)
