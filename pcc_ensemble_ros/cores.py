"""Keeps torch to the cores that other programs leave free.

Its threads wait for one another by spinning, so two on one core are many times slower than one.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic, process_time

import torch

_SHORTEST_WINDOW = 0.25  # seconds; the kernel counts in hundredths
_BEARABLE = 0.3  # of a core that others may use while we count it as free
_USER, _NICE, _SYSTEM = 1, 2, 3  # columns of /proc/stat


def _cores_and_others_seconds() -> tuple[int, float]:
    """The cores that we may use, and the time that other processes have spent on them."""
    if sys.platform != "linux":
        return os.cpu_count() or 1, 0.0
    ours = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    rows = map(str.split, Path("/proc/stat").read_text().splitlines())
    ticks = sum(int(row[i]) for row in rows if row[0] in ours for i in (_USER, _NICE, _SYSTEM))
    return len(ours), ticks / os.sysconf("SC_CLK_TCK") - process_time()


class FreeCores:
    def __init__(self) -> None:
        self._free, self._others = _cores_and_others_seconds()
        self._since = monotonic()

    def _count(self) -> int:
        if (window := monotonic() - self._since) >= _SHORTEST_WINDOW:
            cores, others = _cores_and_others_seconds()
            self._free = max(int(cores - (others - self._others) / window + _BEARABLE), 1)
            self._others, self._since = others, self._since + window
        return self._free

    @contextmanager
    def only(self) -> Iterator[None]:
        threads = allowed = torch.get_num_threads()
        while threads > self._count():
            threads //= 2  # few distinct counts, as oneDNN prepares each layer anew for each
        torch.set_num_threads(threads)
        try:
            yield
        finally:
            torch.set_num_threads(allowed)
