"""Makes each step's batch ahead of time in other processes, so that a GPU never waits for one."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from itertools import count

import torch
from torch.utils.data import DataLoader, Dataset

from ..images.records import Batch

_MOST_WORKERS = 5


class _Steps(Dataset[Batch]):
    def __init__(self, make: Callable[[int], Batch]) -> None:
        self._make = make

    def __getitem__(self, step: int) -> Batch:
        return self._make(step)


class Batches:
    """`make` gives a step's batch on the CPU, and depends on nothing but the step."""

    def __init__(
        self, make: Callable[[int], Batch], device: torch.device, workers: int | None = None
    ) -> None:
        # On a CPU, a worker would only take time from the network.
        spare_cores = min((os.cpu_count() or 1) - 1, _MOST_WORKERS) * (device.type == "cuda")
        self._workers = spare_cores if workers is None else workers
        self._steps = _Steps(make)
        self._device = device
        self._coming: Iterator[Batch] = iter(())
        self._next_step = -1

    def __call__(self, step: int) -> Batch:
        if step != self._next_step:
            loader = DataLoader(
                self._steps,
                batch_size=None,
                sampler=count(step),
                num_workers=self._workers,
                pin_memory=self._device.type == "cuda",
                multiprocessing_context="fork" if self._workers else None,
            )
            self._coming = iter(loader)
        self._next_step = step + 1
        batch = next(self._coming)
        return {name: each.to(self._device, non_blocking=True) for name, each in batch.items()}
