"""Times the stages of one frame."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

import torch


class Stopwatch:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._start = perf_counter()
        self._stages: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = perf_counter()
        yield
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)
        self._stages[name] = (perf_counter() - start) * 1e3

    def stop(self) -> dict[str, float]:
        """Milliseconds for each stage, and their total."""
        return self._stages | {"total": (perf_counter() - self._start) * 1e3}
