"""Times the stages of one frame."""

from __future__ import annotations

from time import perf_counter

import torch


class Stopwatch:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._start = self._last = perf_counter()
        self._laps: dict[str, float] = {}

    def lap(self, stage: str) -> None:
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)
        now = perf_counter()
        self._laps[stage], self._last = (now - self._last) * 1e3, now

    def stop(self) -> dict[str, float]:
        """Milliseconds for each stage, and their total."""
        return self._laps | {"total": (perf_counter() - self._start) * 1e3}
