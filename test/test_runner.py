"""Networks are reached through a runtime, and carry what they assume."""

import gc
import json
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors import safe_open

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.networks.checkpoint import Checkpoint, Description
from pcc_ensemble_ros.networks.migration import FORMAT_1_PROFILE
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.networks.registry import make_network
from pcc_ensemble_ros.networks.runner import TorchRuntime
from pcc_ensemble_ros.ops import private_torch
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.settings import CropSettings, Settings

from helpers import ROOT, assert_same_fruits, centres, with_profile

UNETS = ROOT / "test" / "stored" / "unets"


class ThroughArrays(TorchRuntime):
    """As another library would: nothing but arrays goes in or comes out."""

    def load(self, checkpoints):
        runner = super().load(checkpoints)
        self.loaded = [*getattr(self, "loaded", ()), checkpoints[0].description.network]

        def run(*tensors):
            outputs = runner(*(torch.from_numpy(tensor.numpy().copy()) for tensor in tensors))
            return [torch.from_numpy(output.numpy().copy()) for output in outputs]

        return run


def test_another_runtime_runs_every_network(frame, result):
    settings = Settings("pcn", "consensus", points=512)
    runtime = ThroughArrays.of(settings)
    found = Pipeline(settings, runtime)(frame.cloud())
    assert {"segmenter", "trussnet", "pcn", "combiner"} <= set(runtime.loaded)
    assert_same_fruits(centres(found), centres(result), tolerance=0.003)


@pytest.mark.parametrize("ensemble", ["default", "heterogeneous"])
def test_a_released_pipeline_frees_its_networks_at_once(frame, ensemble):
    def networks():
        return [each for each in gc.get_objects() if issubclass(type(each), torch.nn.Module)]

    gc.collect()
    gc.disable()
    try:
        before = {id(each) for each in networks()}
        pipeline = Pipeline(Settings(ensemble, points=256))
        pipeline(frame.cloud())
        own = [weakref.ref(each) for each in networks() if id(each) not in before]
        del pipeline
        assert own and not [each() for each in own if each() is not None]
    finally:
        gc.enable()


@torch.no_grad()
def test_unets_of_format_1_give_what_they_gave(tmp_path):
    waves = np.sin(np.arange(6 * 112 * 160).reshape(6, 1, 112, 160) * 0.37)
    planes = torch.from_numpy(waves.astype("f4")) * 0.4 + 0.5
    colour = planes[:3].movedim(0, -1)
    depth, coverage, mask = planes[3:]
    networks = {}
    for name in "segmenter", "trussnet":
        Checkpoint.load(UNETS / f"{name}.safetensors").save(tmp_path / name)
        with safe_open(tmp_path / name, "pt") as file:
            assert file.metadata()["format_version"] == "3"
            assert json.loads(file.metadata()["description"])["profile"]["view_width"] == 160
        checkpoint = Checkpoint.load(tmp_path / name)
        assert checkpoint.description.profile == FORMAT_1_PROFILE
        networks[name] = checkpoint.build()
    expected = np.load(UNETS / "outputs.npz")
    truss = networks["segmenter"](colour, depth, coverage).truss
    votes = networks["trussnet"](colour, depth, coverage, mask, *torch.tensor([[0.5], [0.1]]))
    np.testing.assert_allclose(truss[0, ::8, ::8], expected["segmenter"], atol=1e-5)
    np.testing.assert_allclose(votes.logits[0, :, ::8], expected["trussnet"], atol=1e-5)


def test_the_view_and_focal_length_are_the_checkpoints(tmp_path, frame, result):
    trussnet = with_profile(tmp_path, "trussnet_0", view_width=176, view_height=128)
    segmenter = with_profile(tmp_path, "segmenter", focal=280)
    pipeline = Pipeline(Settings(trussnet, crop=CropSettings(weights=segmenter)))
    with torch.inference_mode():
        crops = pipeline.cropper(frame.cloud())
    assert crops.batch.evidence.view.depth.shape[1:] == (128, 176)
    assert [len(each) for each in crops.indices] != [len(truss.crop) for truss in result.trusses]
    assert_same_fruits(centres(pipeline(frame.cloud())), centres(result), tolerance=0.005)

    (tmp_path / "mixed.yaml").write_text(f"members: [trussnet_1, {trussnet}]")
    with pytest.raises(InputError, match="different profiles"):
        Pipeline(Settings(str(tmp_path / "mixed.yaml")))


@pytest.mark.parametrize("stride", [2, 8])
def test_networks_of_another_stride_run(tmp_path, frame, stride):
    profile, sizes = Profile(stride=stride), {"widths": [4, 4, 4, 4]}
    for name in "segmenter", "trussnet":
        weights = make_network(name, sizes, profile).state_dict()
        description = Description(name, sizes, "", 0, "", 0, None, profile)
        Checkpoint(description, weights).save(tmp_path / f"{name}.safetensors")
    crop = CropSettings(weights=str(tmp_path / "segmenter.safetensors"))
    pipeline = Pipeline(Settings(str(tmp_path / "trussnet.safetensors"), crop=crop))
    cloud = replace(frame.cloud(), labels=frame.truss_labels()[frame.depth > 0] >= 0)
    found = pipeline(cloud)
    assert found.trusses or found.rejected


def test_a_torch_without_its_private_calls_gives_the_same_fruits(monkeypatch, frame, result):
    def gone(*_):
        raise AttributeError

    monkeypatch.setattr(private_torch, "pack_kernel", gone)
    monkeypatch.setattr(torch.ops.aten, "_unsafe_view", gone)
    private_torch.has_onednn.cache_clear()
    try:
        assert not private_torch.has_onednn()
        found = Pipeline(Settings("pcn", precision="float32"))(frame.cloud())
    finally:
        private_torch.has_onednn.cache_clear()
    assert_same_fruits(centres(found), centres(result), tolerance=0.003)
