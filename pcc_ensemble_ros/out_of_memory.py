"""Makes running out of memory cost one file or frame, and not the whole run."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import torch

from pcc_ensemble_ros.errors import InputError

T = TypeVar("T")

# For these torch raises a plain RuntimeError, which only its text tells from other faults.
_GPU_SIGNS = "CUDA error: out of memory", "CUBLAS_STATUS_ALLOC_FAILED", "CUDNN_STATUS_ALLOC_FAILED"
_CPU_SIGNS = "DefaultCPUAllocator", "std::bad_alloc"


def _exhausted_device(error: Exception) -> str | None:
    text = str(error)
    if isinstance(error, torch.OutOfMemoryError) or any(sign in text for sign in _GPU_SIGNS):
        return "the GPU"
    if isinstance(error, MemoryError) or any(sign in text for sign in _CPU_SIGNS):
        return "the computer"
    return None


def within_memory(work: Callable[[], T]) -> T:
    """The result of `work`. If memory runs out, frees what it took and raises an `InputError`."""
    try:
        return work()
    except (MemoryError, RuntimeError) as error:
        device = _exhausted_device(error)
        if device is None:
            raise
    # Only here, past the handler, has the exception let go of the work's arrays.
    torch.cuda.empty_cache()
    raise InputError(f"{device} ran out of memory; give a smaller input, or close other programs")
