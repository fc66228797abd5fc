import json
from dataclasses import replace

import pytest
import torch
from safetensors.torch import save_file

from pcc_ensemble_ros.cropping.normalise import observe
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.fruit.agreement import agree
from pcc_ensemble_ros.fruit.reader import propose
from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.networks.definition import load_definition
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.networks.runner import TorchRuntime
from pcc_ensemble_ros.networks.trussnet import TrussNet
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.resources import WEIGHTS, find_weights
from pcc_ensemble_ros.settings import Settings
from pcc_ensemble_ros.surface.criteria import combine
from pcc_ensemble_ros.surface.pool import Pool

from helpers import assert_same_fruits, centres

PROFILE = Profile()


@pytest.fixture(scope="module")
def observation(frame):
    cloud = frame.cloud()
    points, colours = torch.from_numpy(cloud.points), torch.from_numpy(cloud.colours)
    labels = torch.from_numpy(frame.truss_labels()[frame.depth > 0]).short()
    return observe(
        points, colours, labels, [points[labels == index] for index in range(2)], PROFILE
    )[0]


@pytest.fixture(scope="module")
def shipped():
    return [Checkpoint.load(find_weights(path)) for path in load_definition("default").members]


def run(checkpoints, observation):
    runner = TorchRuntime(torch.device("cpu"), torch.float32).load(checkpoints)
    return propose(runner, observation, PROFILE.cell)


def test_batched_members_match_each_member_alone(shipped, observation):
    widths = [8, 8, 8]
    other = Checkpoint(
        replace(shipped[0].description, sizes={"widths": widths}),
        TrussNet(widths, PROFILE).state_dict(),
    )
    together, _ = run([*shipped, other], observation)
    for index, checkpoint in enumerate([*shipped, other]):
        alone, _ = run([checkpoint], observation)
        for name in "centres", "radii", "confidence":
            batched, single = getattr(together, name)[:, [index]], getattr(alone, name)
            sure = alone.confidence > 0.5
            torch.testing.assert_close(batched[sure], single[sure], atol=1e-3, rtol=0)
        assert sure.any() == (checkpoint is not other)


def test_disagreement_raises_the_error(shipped, observation):
    fruits, stem = run(shipped[:1] * 2, observation)
    shifted = fruits.centres.clone()
    shifted[:, 0, :, 0] += 0.03
    agreed = agree(fruits, stem, PROFILE.cell).fruits
    split = agree(fruits._replace(centres=shifted), stem, PROFILE.cell).fruits
    sure = agreed.confidence > 0.9
    expected = (agreed.error[sure] ** 2 + 0.015**2).sqrt()
    torch.testing.assert_close(split.error[sure], expected, atol=1e-3, rtol=0)


def select(criterion, usable, chamfers, count):
    pool = Pool.of(
        torch.zeros(*usable.shape, 3).unbind(1), chamfers, torch.zeros(len(usable), 1, 3)
    )
    return combine(criterion, pool._replace(usable=usable.flatten(1)), count).usable.view_as(usable)


@pytest.mark.parametrize("count", [1, 500, 2700, 10**6])
@pytest.mark.parametrize("criterion", ["aggregation", "uniform", "performance"])
def test_criteria_keep_the_promised_count_of_usable_points(criterion, count):
    torch.manual_seed(0)
    usable = torch.rand(2, 3, 1000) < torch.tensor([0.95, 0.5])[:, None, None]
    kept = select(criterion, usable, torch.tensor([1.0, 2, 4]), count)
    available = usable.sum((1, 2))
    assert not (kept & ~usable).any()
    assert torch.equal(
        kept.sum((1, 2)), available.clamp_max(10**6 if criterion == "aggregation" else count)
    )


@pytest.mark.parametrize(
    ("criterion", "shares"), [("uniform", [1, 1, 1]), ("performance", [4, 2, 1])]
)
def test_better_members_weigh_more_only_by_performance(criterion, shares):
    usable = torch.ones(1, 3, 100000, dtype=torch.bool)
    counts = select(criterion, usable, torch.tensor([1.0, 2, 4]), 6000).sum(2)[0]
    assert (counts / 6000).tolist() == pytest.approx([s / sum(shares) for s in shares], abs=0.02)


def test_an_ensemble_file_finds_members_beside_itself(tmp_path, shipped, frame, result):
    shipped[1].save(tmp_path / "mine.safetensors")
    (tmp_path / "two.yaml").write_text(
        "members: [trussnet_0, mine.safetensors]\ncriterion: aggregation"
    )
    pipeline = Pipeline(Settings(ensemble=str(tmp_path / "two.yaml"), points=10))
    found = pipeline(frame.cloud())
    assert_same_fruits(centres(found), centres(result), tolerance=0.003)
    assert all(7000 < len(truss.cloud) <= 8192 for truss in found.trusses)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("members: [gone.safetensors]", "gone.safetensors do not exist"),
        ("members: [cut.safetensors]", "damaged"),
        ("members: [newer.safetensors]", "newer format 99"),
        ("members: [unknown.safetensors]", "no network that this release knows"),
        ("members: [segmenter]", "completes nothing"),
        ("{members: [pcn], fruit_from: [topnet]}", "takes trussnets"),
        ("{members: [pcn], criterion: parts}", "take consensus"),
        ("members: []", "lists no members"),
        ("member: [trussnet_0]", "did you mean 'members'"),
        ("members: [trussnet_0", "not valid YAML"),
    ],
)
def test_a_bad_ensemble_names_its_fault(tmp_path, text, cause):
    (tmp_path / "cut.safetensors").write_bytes(find_weights("trussnet_0").read_bytes()[:-9])
    save_file({}, tmp_path / "newer.safetensors", {"format_version": "99"})
    unknown = {"format_version": "1", "description": json.dumps({"network": "other"})}
    save_file({}, tmp_path / "unknown.safetensors", unknown)
    (tmp_path / "e.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        Pipeline(Settings(ensemble=str(tmp_path / "e.yaml")))


def test_the_shipped_weights_are_three_distinct_members_within_budget(shipped):
    assert len({checkpoint.description.training_chamfer for checkpoint in shipped}) >= 3
    sizes = {path.stem: path.stat().st_size for path in WEIGHTS.iterdir()}
    assert sum(sizes.values()) < 40e6
    default = ["segmenter", "stalknet", *(f"trussnet_{i}" for i in range(3))]
    assert sum(sizes.pop(name) for name in default) < 16e6
    assert max(sizes.values()) < 2e6
