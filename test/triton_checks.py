"""Run in a process of its own, as Triton decides on import whether to interpret."""

import sys

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from pcc_ensemble_ros.ops import triton_kernels, triton_splat
from pcc_ensemble_ros.ops.backend import using
from pcc_ensemble_ros.ops.farthest import farthest
from pcc_ensemble_ros.ops.kernel_check import differing_kernels
from pcc_ensemble_ros.ops.nearest import nearest
from pcc_ensemble_ros.ops.neighbours import neighbours


def interpreted():
    assert differing_kernels(torch.device("cpu")) == []
    torch.manual_seed(0)
    shared = torch.rand(2, 5, 3)
    for size in 1, 33, 130:
        own = torch.rand(2, 2, size, 3)
        for search in (
            lambda p: farthest(p, 6),
            lambda p: nearest(shared, p),
            lambda p: neighbours(shared, p, 3),
        ):
            assert using("triton")(torch.vmap(search))(own).equal(
                torch.stack([search(p) for p in own])
            )
        broken = torch.full((1, size, 3), torch.nan)
        with using("triton"):
            for found in (
                farthest(broken, 4),
                nearest(broken, broken),
                neighbours(broken[:, :2], broken, 3),
            ):
                assert found.min() >= 0 and found.max() < size


def compiled():
    """For an H100, down to machine code."""
    kinds = dict.fromkeys(["order", "found", "clusters", "keys"], "*i64")
    kinds |= {"colours": "*u8", "labels": "*i16"}
    kinds |= dict.fromkeys(["size", "count", "others", "most", "height", "width"], "i32")
    blocks = {"BLOCK": 2048, "QUERIES": 64, "OTHERS": 64}
    searches = "_farthest", "_nearest", "_neighbours", "_cluster"
    for kernel in triton_splat._splat, *(getattr(triton_kernels, name) for name in searches):
        signature = {
            arg: "constexpr" if arg in blocks else kinds.get(arg, "*fp32")
            for arg in kernel.arg_names
        }
        source = ASTSource(
            kernel, signature, {arg: blocks[arg] for arg in signature if arg in blocks}
        )
        assert triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": 8}).asm["cubin"]


{"interpreted": interpreted, "compiled": compiled}[sys.argv[1]]()
