"""Which implementation of an operation runs. Each has a plain torch one, which is the reference."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from typing import Any, Literal

import torch
from torch import Tensor

Backend = Literal["plain", "cpu", "triton"]

MOST_HELD = 16384  # points that one Triton program keeps in its registers
TRITON_DEVICES: set[torch.device] = set()  # those on which the kernels passed their check
_forced: ContextVar[Backend | None] = ContextVar("backend", default=None)


def backend(tensor: Tensor) -> Backend:
    if forced := _forced.get():
        return forced
    return "cpu" if tensor.is_cpu else "triton" if tensor.device in TRITON_DEVICES else "plain"


@contextmanager
def using(choice: Backend) -> Iterator[None]:
    token = _forced.set(choice)
    try:
        yield
    finally:
        _forced.reset(token)


def triton_kernels() -> Any:
    """Imported on first use, as torch's CPU build has no Triton."""
    return import_module("pcc_ensemble_ros.ops.triton_kernels")


@cache
def constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """Uploaded once: an upload stalls a GPU, and a CUDA graph cannot hold one."""
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=torch.float32, device=device)
