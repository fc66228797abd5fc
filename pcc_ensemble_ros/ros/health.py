"""The stream's recent record, for the log and for /diagnostics."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable

import numpy as np

from pcc_ensemble_ros.results import Result

_WINDOW = 5.0  # seconds
_MOST_KEPT = 2000
_LOG_GAP = 0.2  # seconds between different faults; one that persists is logged once a window


class Health:
    """The executor and the worker both write to it, each by steps that are atomic."""

    def __init__(self, log: Callable[[str], object]) -> None:
        self.received = self.dropped = self.skipped = 0
        self.fault = self.warning = ""
        self._log, self._logged, self._logged_at, self._failed_at = log, "", -np.inf, -np.inf
        self._arrivals: deque[float] = deque(maxlen=_MOST_KEPT)
        self._results: deque[tuple[float, dict[str, float]]] = deque(maxlen=_MOST_KEPT)

    def arrive(self) -> None:
        self.received += 1
        self._arrivals.append(time.monotonic())

    def succeed(self, result: Result, arrived: float) -> None:
        now, self.warning = time.monotonic(), result.warning
        self._results.append(
            (now, result.timing_ms | {"arrival to published": 1e3 * (now - arrived)})
        )
        if now - self._failed_at > 1:  # a fault between good frames must last for one report
            self.fault = ""

    def fail(self, cause: str) -> None:
        self.skipped += 1
        self.fault, self._failed_at = cause, time.monotonic()
        if self._failed_at - self._logged_at > (_WINDOW if cause == self._logged else _LOG_GAP):
            self._logged, self._logged_at = cause, self._failed_at
            self._log(f"skipped a cloud: {cause}")

    def figures(self) -> dict[str, str]:
        since = time.monotonic() - _WINDOW
        timings = [timing for at, timing in self._results.copy() if at > since]
        figures = {
            "input rate (Hz)": f"{sum(at > since for at in self._arrivals.copy()) / _WINDOW:.1f}",
            "output rate (Hz)": f"{len(timings) / _WINDOW:.1f}",
            "frames received": str(self.received),
            "frames dropped for a newer one": str(self.dropped),
            "frames skipped for a fault": str(self.skipped),
        }
        for stage in dict.fromkeys(stage for timing in timings for stage in timing):
            figures[f"{stage} (ms)"] = f"{np.median([t[stage] for t in timings if stage in t]):.1f}"
        return figures
