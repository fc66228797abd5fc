"""The GPU against the CPU. `scripts/gpu test` runs these."""

import os
from dataclasses import replace

import pytest
import torch

from pcc_ensemble_ros.evaluation.scores import score
from pcc_ensemble_ros.evaluation.truth import label_simulated
from pcc_ensemble_ros.networks.registry import POINT_NETWORKS, PUBLISHED
from pcc_ensemble_ros.networks.scan import Scan
from pcc_ensemble_ros.ops.backend import using
from pcc_ensemble_ros.ops.chamfer import chamfer
from pcc_ensemble_ros.ops.kernel_check import enable_kernels
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.settings import Settings

from helpers import assert_same_fruits, centres
from tiny_networks import VARIANTS

DEVICE = os.environ.get("PCC_PARITY_DEVICE", "cuda" if torch.cuda.is_available() else "")
pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not DEVICE, reason="no GPU")]
CRITERIA = "aggregation", "uniform", "performance", "voting", "fusion", "consensus"
CASES = [
    ("default", "uniform"),
    *((name, "auto") for name in ("default", "homogeneous", *PUBLISHED)),
]
CASES += [("heterogeneous", criterion) for criterion in CRITERIA]


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(("ensemble", "criterion"), CASES)
def test_the_pipeline_agrees_with_the_cpu_and_no_fast_path_steps_aside(
    frame, ensemble, criterion, precision
):
    pipeline = Pipeline(Settings(ensemble, criterion, 2048, DEVICE, precision))
    pipeline.warm_up()
    truth = label_simulated("", frame)
    cloud = truth.cloud
    if ensemble != "default":  # a point more or less in a crop moves a point network's windows
        cloud = replace(cloud, labels=frame.truss_labels()[frame.depth > 0] + 1)
    reference = Pipeline(Settings(ensemble, criterion, 2048, "cpu", "float32"))
    results = pipeline(cloud), reference(cloud)
    found, expected = (score([(truth, result)]).summary()["surface_mm"] for result in results)
    assert_same_fruits(*map(centres, results))
    assert found == pytest.approx(expected, rel=0.05) and not pipeline.notes


@pytest.mark.parametrize(("name", "sizes"), VARIANTS.values(), ids=VARIANTS)
def test_gradients_agree_with_plain_torch_on_the_cpu(name, sizes):
    assert not enable_kernels(torch.device(DEVICE))
    torch.manual_seed(0)
    network, clouds = POINT_NETWORKS[name](**sizes).eval(), torch.rand(2, 3, 100, 3) - 0.5

    def gradient(device):
        network.to(device).zero_grad()
        partial, complete = clouds.to(device)
        chamfer(network(Scan(partial)).points, complete).sum().backward()
        return torch.cat(
            [w.grad.flatten().cpu() for w in network.parameters() if w.grad is not None]
        )

    found, expected = gradient(DEVICE), using("plain")(gradient)("cpu")
    assert (found - expected).norm() < 0.03 * expected.norm()
