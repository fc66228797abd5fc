"""Machines are folders here, and torch's answers about CUDA are set by each test."""

import pytest
import torch

from pcc_ensemble_ros.ops import device
from pcc_ensemble_ros.ops.device import choose_device, unused_gpu_notes
from pcc_ensemble_ros.pipeline import Pipeline

CPU = torch.device("cpu")


def card(vendor, kind):
    folder = "sys/bus/pci/devices/0000:01:00.0"
    return {f"{folder}/vendor": f"{vendor}\n", f"{folder}/class": f"{kind}\n"}


GEFORCE = card("0x10de", "0x030000")
DRIVER = {"proc/driver/nvidia/version": ""}


def machine(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.fixture(autouse=True)
def no_usable_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.parametrize(
    ("files", "cuda", "words"),
    [
        (GEFORCE, None, "has no CUDA"),
        (card("0x10de", "0x030200"), "13.0", "driver is not loaded"),
        (GEFORCE | DRIVER, "13.0", "--gpus all"),
        (GEFORCE | DRIVER | {"dev/nvidiactl": ""}, "13.0", "too old for CUDA 13.0"),
        ({"usr/lib/wsl/lib/libcuda.so.1": "", "dev/dxg": ""}, None, "has no CUDA"),
        ({"etc/nv_tegra_release": ""}, None, "JetPack"),
        ({"dev/nvgpu": ""} | DRIVER, "13.0", "JetPack"),
    ],
)
def test_an_unused_gpu_is_noted_with_its_cause(tmp_path, monkeypatch, files, cuda, words):
    monkeypatch.setattr(torch.version, "cuda", cuda)
    [note] = unused_gpu_notes("auto", CPU, machine(tmp_path, files))
    assert words in note


def test_a_hidden_gpu_is_not_blamed_on_torch(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    [note] = unused_gpu_notes("auto", CPU, machine(tmp_path, GEFORCE))
    assert "CUDA_VISIBLE_DEVICES" in note


def test_a_gpu_that_torch_has_no_kernels_for_is_left_alone(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nAdvice on debugging")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    [note] = unused_gpu_notes("auto", choose_device("auto"), machine(tmp_path, GEFORCE))
    assert "(CUDA error: no kernel image is available)" in note


@pytest.mark.parametrize(
    ("name", "chosen", "files"),
    [
        ("auto", "cpu", {}),
        ("auto", "cpu", card("0x8086", "0x030000")),  # Intel's graphics
        ("auto", "cpu", card("0x10de", "0x040300")),  # NVIDIA's sound
        ("cpu", "cpu", GEFORCE),
        ("auto", "cuda", GEFORCE),
    ],
)
def test_nothing_is_noted_when_no_gpu_goes_to_waste(tmp_path, name, chosen, files):
    assert unused_gpu_notes(name, torch.device(chosen), machine(tmp_path, files)) == []


def test_the_pipeline_carries_the_note(monkeypatch):
    monkeypatch.setattr(device, "_has_nvidia_gpu", lambda _: True)
    assert "cannot use this machine's NVIDIA GPU" in Pipeline().notes[0]
