"""Chooses where, and in which precision, networks run."""

from __future__ import annotations

import os
from pathlib import Path

import torch

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.ops.private_torch import cpu_has_bfloat16

_NVIDIA_VENDOR = "0x10de"
_DISPLAY_CLASS = "0x03"  # NVIDIA also makes sound cards and bridges
_JETSON_FILES = ("etc/nv_tegra_release", "dev/nvgpu", "dev/nvhost-gpu")
_DRIVER_FILES = ("proc/driver/nvidia/version", "usr/lib/wsl/lib/libcuda.so.1")
_DEVICE_FILES = ("dev/nvidiactl", "dev/dxg")  # the second of each is WSL's


def choose_device(name: str) -> torch.device:
    """`auto` is the GPU if torch can use one; otherwise `cpu`, `cuda` or `cuda:N`."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() and not _gpu_error() else "cpu"
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    available = ["cpu", *(["cuda"] if gpus else []), *gpus]
    if name not in available:
        raise InputError(f"device '{name}' is not available; use auto or {', '.join(available)}")
    return torch.device(name)


def unused_gpu_notes(name: str, device: torch.device, root: Path = Path("/")) -> list[str]:
    """Why `auto` gave the CPU on a machine with an NVIDIA GPU, and the fix; otherwise nothing.

    `name` is the device asked for, `device` the one chosen, and `root` the file system's root.
    """
    if name != "auto" or device.type != "cpu" or not _has_nvidia_gpu(root):
        return []
    return [
        f"running on the CPU, as torch {torch.__version__} cannot use this machine's NVIDIA GPU: "
        f"{_cause_and_fix(root)}. To stay on the CPU, set device to cpu"
    ]


def _cause_and_fix(root: Path) -> str:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides it. Unset that variable"
    if torch.cuda.is_available():
        return f"a trial run failed ({_gpu_error()}). Install a build of torch made for this GPU"
    if _any_exists(root, _JETSON_FILES):
        return (
            "a Jetson needs the torch built for its JetPack, and a user in the video group. "
            "Install that torch in place of PyPI's, as docs/install.md shows"
        )
    if torch.version.cuda is None:
        return "this build has no CUDA. Run `pip uninstall torch`, then install a CUDA build"
    if not _any_exists(root, _DRIVER_FILES):
        return "NVIDIA's driver is not loaded. Install it and restart the machine"
    if not _any_exists(root, _DEVICE_FILES):
        return "its device files are missing. Start a container with `--gpus all`"
    return (
        f"the driver is probably too old for CUDA {torch.version.cuda}. "
        "Update it, or install a torch built for the CUDA version that nvidia-smi shows"
    )


def _gpu_error() -> str:
    """Empty if a kernel runs. Torch also calls a GPU available when it has no kernels for it."""
    try:
        torch.ones(1, device="cuda").cpu()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return ""


def _has_nvidia_gpu(root: Path) -> bool:
    cards = root.glob("sys/bus/pci/devices/*")
    return _any_exists(root, _JETSON_FILES + _DRIVER_FILES) or any(map(_is_nvidia_gpu, cards))


def _is_nvidia_gpu(card: Path) -> bool:
    is_nvidia = (card / "vendor").read_text().startswith(_NVIDIA_VENDOR)
    return is_nvidia and (card / "class").read_text().startswith(_DISPLAY_CLASS)


def _any_exists(root: Path, names: tuple[str, ...]) -> bool:
    return any((root / name).exists() for name in names)


def choose_dtype(name: str, device: torch.device) -> torch.dtype:
    return fastest_dtype(device) if name == "auto" else getattr(torch, name)


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = cpu_has_bfloat16()
    return torch.bfloat16 if native else torch.float32
