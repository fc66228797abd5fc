"""Chooses where, and in which precision, networks run."""

from __future__ import annotations

import torch

from pcc_ensemble_ros.errors import InputError


def choose_device(name: str) -> torch.device:
    """`auto` is the GPU if there is one; otherwise `cpu`, `cuda` or `cuda:N`."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    available = ["cpu", *(["cuda"] if gpus else []), *gpus]
    if name not in available:
        raise InputError(f"device '{name}' is not available; use auto or {', '.join(available)}")
    return torch.device(name)


def choose_dtype(name: str, device: torch.device) -> torch.dtype:
    return fastest_dtype(device) if name == "auto" else getattr(torch, name)


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
