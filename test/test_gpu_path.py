"""What the GPU path does, as far as a machine without one can tell."""

import os
import subprocess
import sys
from typing import get_args

import pytest
import torch
from torch.overrides import TorchFunctionMode

from pcc_ensemble_ros.evaluation.scores import score
from pcc_ensemble_ros.evaluation.truth import label_simulated
from pcc_ensemble_ros.networks import point_runner
from pcc_ensemble_ros.networks.checkpoint import Checkpoint, Description
from pcc_ensemble_ros.networks.point_runner import PointRunner
from pcc_ensemble_ros.networks.registry import POINT_NETWORKS
from pcc_ensemble_ros.networks.runner import TorchRuntime
from pcc_ensemble_ros.ops import graphs, kernel_check
from pcc_ensemble_ros.ops.backend import TRITON_DEVICES, using
from pcc_ensemble_ros.ops.nests import leaves, map_leaves
from pcc_ensemble_ros.ops.transfer import in_one_copy
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.settings import PoolCriterion, Settings

from helpers import ROOT, assert_same_fruits, centres
from tiny_networks import TINY_SIZES

CPU, META = torch.device("cpu"), torch.device("meta")


def test_the_fast_path_scores_within_a_hundredth_of_plain_float32(pipeline, frame, result):
    with using("plain"):
        plain = Pipeline(Settings(precision="float32", device="cpu"))(frame.cloud())
    assert_same_fruits(centres(plain), centres(result), tolerance=5e-4)
    truth = label_simulated("", frame)
    found, expected = (score([(truth, each)]).summary()["surface_mm"] for each in (result, plain))
    assert found == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("check", ["interpreted", "compiled"])
def test_the_triton_kernels(check):
    pytest.importorskip("triton")
    environment = os.environ | {"TRITON_INTERPRET": str(int(check == "interpreted"))}
    subprocess.run(
        [sys.executable, ROOT / "test" / "triton_checks.py", check], env=environment, check=True
    )


def test_kernels_that_differ_or_fail_step_aside(monkeypatch):
    for index, fault in enumerate([lambda _: ["nearest"], lambda _: 1 / 0]):
        monkeypatch.setattr(kernel_check, "differing_kernels", fault)
        (note,) = kernel_check.enable_kernels(device := torch.device("cuda", 90 + index))
        assert "kernels are off" in note and device not in TRITON_DEVICES


class NoUploads(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), keywords=None):
        assert function.__name__ not in ("tensor", "new_tensor", "as_tensor", "cpu", "tolist"), (
            function
        )
        if function.__name__ in ("__getitem__", "__setitem__"):
            indices = arguments[1] if isinstance(arguments[1], tuple) else [arguments[1]]
            assert not any(isinstance(index, list) for index in indices)
        return function(*arguments, **keywords or {})


@pytest.mark.parametrize(
    "ensemble, criterion",
    [("default", "auto"), ("cpnet", "auto"), ("heterogeneous", "auto")]
    + [("default", name) for name in get_args(PoolCriterion) if name != "consensus"],
)
def test_what_a_graph_records_stays_on_the_device_and_reads_no_value(frame, ensemble, criterion):
    """The meta device has no values to read, and refuses to mix with the CPU."""
    settings = Settings(ensemble, criterion, device="cpu", precision="float32")
    pipeline = Pipeline(settings)
    pipeline(frame.cloud())
    on_meta = Pipeline(settings, TorchRuntime(META, torch.float32))
    for ran, stage in (pipeline.reader, on_meta.reader), (pipeline.completer, on_meta.completer):
        inputs = map_leaves(lambda tensor: tensor.to(META), ran.last_inputs)
        with torch.no_grad():
            stage(*inputs)  # as before a recording, which uploads the constants
            with NoUploads():
                assert all(tensor.is_meta for tensor in leaves(stage(*inputs)))


def recorder(stale):
    """Does as a CUDA graph does: reads and writes the same tensors on every replay."""

    def record(function, inputs, pool):
        outputs = map_leaves(torch.clone, function(*inputs))

        def replay():
            for held, fresh in zip(leaves(outputs), leaves(function(*inputs)), strict=True):
                held.copy_(held if stale else fresh)

        return graphs._Graph(replay, inputs, outputs), pool

    return record


@pytest.mark.parametrize("stale", [False, True])
def test_graphs_give_the_same_fruits_or_step_aside(monkeypatch, frame, result, stale):
    monkeypatch.setattr(graphs, "_record", recorder(stale))
    monkeypatch.setattr(graphs, "_BATCHES", (3, 2, 1))
    pipeline = Pipeline(Settings(device="cpu"))
    pipeline.warm_up()
    with torch.inference_mode():
        stages = pipeline.reader, pipeline.completer
        notes = [note for stage in stages for note in stage.record(stage.last_inputs)]
    assert notes == ["CUDA graphs are off: they differ from a plain run"] * (2 * stale)
    assert_same_fruits(centres(pipeline(frame.cloud())), centres(result), tolerance=5e-4)


@pytest.mark.parametrize("name", TINY_SIZES)
@using("plain")
@torch.inference_mode()
def test_members_of_one_architecture_run_as_one_pass(monkeypatch, name):
    torch.manual_seed(0)
    sizes, points = TINY_SIZES[name], torch.rand(2, 80, 3)
    description = Description(name, sizes, "sphere", 0, "", 0, None)
    checkpoints = [
        Checkpoint(description, POINT_NETWORKS[name](**sizes).state_dict()) for _ in range(3)
    ]
    members = PointRunner(checkpoints, CPU, torch.float32)
    expected = members(points)
    assert members.stack() == () and len(members.passes) == 1
    torch.testing.assert_close(members(points), expected, atol=1e-3, rtol=0)

    members = PointRunner(checkpoints, CPU, torch.float32)
    monkeypatch.setattr(point_runner, "_stacked", lambda group: lambda scan: [scan.given + 1] * 3)
    assert "batched passes are off" in members.stack()[0] and len(members.passes) == 3


def test_tensors_of_any_kind_cross_in_one_copy():
    tensors = [
        torch.rand(3, 5).T,
        torch.rand(7) > 0.5,
        torch.arange(9)[4:5],
        torch.zeros(2, 0),
        torch.tensor(2.0),
    ]
    tensors += [torch.arange(3, dtype=torch.int16), torch.arange(12).view(4, 3)[:1, 1]]
    moved = in_one_copy(tensors, CPU)
    torch.testing.assert_close(moved, tensors, atol=0, rtol=0)
    assert len({tensor.untyped_storage().data_ptr() for tensor in moved}) == 1
