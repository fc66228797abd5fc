"""What the report says of one ensemble's pass over a recording."""

from __future__ import annotations

import base64
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from pcc_ensemble_ros.evaluation.picture import tinted
from pcc_ensemble_ros.evaluation.scores import Scorer
from pcc_ensemble_ros.evaluation.tally import Tally, Thinned
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.mapping.tracking import match
from pcc_ensemble_ros.results import Fruit, Result

_TIMELINE_POINTS, _VIEWS, _MOST_FAULTS = 600, 8, 20
_VIEW_POINTS = 12000


def _packed(points: np.ndarray, colours: np.ndarray) -> dict[str, str]:
    some = np.random.default_rng(0).permutation(len(points))[:_VIEW_POINTS]
    arrays = {"points": points[some].astype("<f4"), "colours": colours[some]}
    return {name: base64.b64encode(array.tobytes()).decode() for name, array in arrays.items()}


def _view(frame: int, scene: Cloud, axes: np.ndarray, result: Result) -> dict[str, Any]:
    """`axes` turn the result's frame to the camera's, from which the view starts."""
    return {
        "frame": frame,
        "axes": axes.tolist(),
        "scene": _packed(scene.points, scene.painted()),
        "completed": _packed(
            np.concatenate([scene.points[:0], *(t.cloud.points for t in result.trusses)]),
            np.concatenate(
                [scene.painted()[:0], *(tinted(t.cloud, t.observed) for t in result.trusses)]
            ),
        ),
        "fruits": [[*f.center.tolist(), f.diameter] for t in result.trusses for f in t.fruits],
    }


class Digest:
    def __init__(self, name: str) -> None:
        self.name, self.scorer = name, Scorer()
        self.frames, self.faults = 0, Counter[str]()
        self._tallies: defaultdict[str, Tally] = defaultdict(Tally)
        self._stages: defaultdict[str, Tally] = defaultdict(Tally)
        self._timeline, self._views = (
            Thinned[dict[str, Any]](_TIMELINE_POINTS),
            Thinned[dict[str, Any]](_VIEWS),
        )
        self._before: list[Fruit] = []
        self._warning = ""

    def add_fault(self, fault: str) -> None:
        known = fault in self.faults or len(self.faults) < _MOST_FAULTS
        self.faults[fault if known else "other faults"] += 1
        self.frames += 1

    def add(self, result: Result, scene: Cloud, axes: np.ndarray, centre_mm: float | None) -> None:
        """`scene` is some of the input, in the result's frame."""
        fruits = [fruit for truss in result.trusses for fruit in truss.fruits]
        counts = {
            "trusses": len(result.trusses),
            "fruits": len(fruits),
            "rejected crops": len(result.rejected),
        }
        for name, value in counts.items():
            self._tallies[name].extend([value])
        for stage, time in result.timing_ms.items():
            self._stages[stage].extend([time])
        if result.warning:
            self._tallies["warned"].extend([1])
            self._warning = result.warning
        self._compare(fruits)
        point = {
            "frame": self.frames,
            "ms": result.timing_ms["total"],
            "fruits": len(fruits),
            "centre_mm": centre_mm,
        }
        self._timeline.offer(lambda: point)
        self._views.offer(lambda: _view(self.frames, scene, axes, result))
        self.frames += 1

    def _compare(self, fruits: list[Fruit]) -> None:
        before, self._before = self._before, fruits
        centres = [np.array([fruit.center for fruit in group]) for group in (fruits, before)]
        matches = match(centres[0], centres[1], np.array([fruit.diameter for fruit in before]))
        pairs = [(fruits[now], before[then]) for now, then in matches.items()]
        self._tallies["found again"].extend(then in matches.values() for then in range(len(before)))
        self._tallies["same id"].extend(now.id == then.id for now, then in pairs)
        self._tallies["centre"].extend(1e3 * np.linalg.norm(a.center - b.center) for a, b in pairs)
        self._tallies["diameter"].extend(1e3 * abs(a.diameter - b.diameter) for a, b in pairs)

    def _mean(self, name: str) -> float | None:
        tally = self._tallies[name]
        return tally.total / tally.count if tally.count else None

    def _median(self, name: str) -> float | None:
        return self._tallies[name].quantile(0.5) if self._tallies[name].count else None

    def notes(self) -> list[str]:
        notes = [f"{count} frames skipped: {fault}" for fault, count in self.faults.items()]
        if warned := self._tallies["warned"].count:
            notes.append(f"{warned} frames had a warning; the last: {self._warning}")
        return notes

    def as_json(self) -> dict[str, Any]:
        latency = {f"{stage}, median": tally.quantile(0.5) for stage, tally in self._stages.items()}
        if self._stages:
            latency["total, 99th percentile"] = self._stages["total"].quantile(0.99)
        return {
            "name": self.name,
            "notes": self.notes(),
            "tables": {
                "Counts": {"frames": self.frames, "frames skipped": self.faults.total()}
                | {
                    f"{name} a frame": self._mean(name)
                    for name in ("trusses", "fruits", "rejected crops")
                },
                "Latency, ms": latency,
                "Steadiness between frames": {
                    "share of fruits found again": self._mean("found again"),
                    "share of those with the same id": self._mean("same id"),
                    "median move of a centre, mm": self._median("centre"),
                    "median change of a diameter, mm": self._median("diameter"),
                },
                "Scores against the truth": self.scorer.summary(),
            },
            "timeline": self._timeline.items,
            "views": self._views.items,
        }
