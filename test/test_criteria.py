import numpy as np
import pytest
import torch

from pcc_ensemble_ros.evaluation.scores import score
from pcc_ensemble_ros.evaluation.truth import label_simulated, read_labelled_folder
from pcc_ensemble_ros.networks.checkpoint import Checkpoint
from pcc_ensemble_ros.networks.registry import PUBLISHED
from pcc_ensemble_ros.ops.chamfer import chamfer, gaps
from pcc_ensemble_ros.ops.ellipsoids import spread_points
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.resources import find_weights
from pcc_ensemble_ros.settings import Settings
from pcc_ensemble_ros.surface.criteria import combine
from pcc_ensemble_ros.surface.pool import Pool, resample

from helpers import SHARED, assert_same_fruits, centres, needs_shared_data

NEW = pytest.mark.parametrize("criterion", ["voting", "fusion", "consensus"])


def sphere(count, noise=0.0):
    points = torch.nn.functional.normalize(torch.randn(2, count, 3), dim=-1)
    return points + noise * torch.randn_like(points)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def combined(criterion, clouds, count=800):
    seen = sphere(600)
    seen[..., 2] = -seen[..., 2].abs()
    return combine(criterion, Pool.of(clouds, torch.ones(len(clouds)), seen), count).kept()


def off_sphere(clouds):
    return float((torch.cat(clouds).norm(dim=-1) - 1).abs().mean())


def test_voting_drops_what_one_member_alone_says():
    stray = torch.cat([sphere(900), sphere(100) * 0.1 + 3], dim=1)
    kept = torch.cat(combined("voting", [sphere(1000), sphere(1000), stray], 3000))
    assert kept.max() <= 1 and len(kept) > 2 * 2800


def test_fusion_moves_points_to_an_agreed_surface():
    clouds = [sphere(1000) * radius for radius in (0.97, 1.03)]
    assert off_sphere(combined("fusion", clouds)) < 0.2 * off_sphere(combined("uniform", clouds))


def test_consensus_is_sharper_and_more_even_than_a_sample():
    clouds, truth = [sphere(1000, 0.04) for _ in range(4)], sphere(20000)[:1]
    agreed, sampled = (combined(criterion, clouds) for criterion in ("consensus", "uniform"))
    assert off_sphere(agreed) < 0.7 * off_sphere(sampled)
    assert gaps(truth, agreed[0][None]).mean() < 0.85 * gaps(truth, sampled[0][None]).mean()


@pytest.mark.parametrize("good", [1, 3])
@pytest.mark.parametrize(
    "rubbish",
    [
        lambda p: torch.rand_like(p) * 4 - 2,
        lambda p: p * 0,
        lambda p: p + 0.5,
        lambda p: p * np.nan,
        lambda p: p * 1e30,
    ],
    ids=["noise", "a point", "shifted", "nan", "huge"],
)
def test_consensus_ignores_a_member_that_gives_rubbish(good, rubbish):
    clouds, truth = [sphere(1000, 0.02) for _ in range(good)], sphere(20000)[:1]
    alone, spoiled = (
        combined("consensus", each)[0][None] for each in (clouds, [rubbish(sphere(1000)), *clouds])
    )
    assert chamfer(spoiled, truth) < 1.03 * chamfer(alone, truth)


@NEW
@pytest.mark.parametrize(("members", "count"), [(1, 50), (1, 10**6), (3, 1), (3, 500)])
def test_no_more_points_than_asked_for_or_usable(criterion, members, count):
    pool = Pool.of([sphere(300) for _ in range(members)], torch.ones(members), sphere(40))
    usable = pool.usable & (torch.rand_like(pool.points[..., 0]) < torch.tensor([[0.9], [0]]))
    found = combine(criterion, pool._replace(usable=usable), count)
    assert not (found.usable & ~usable).any() and found.points[found.usable].isfinite().all()
    assert found.usable.sum(1).tolist() == [min(count, int(usable[0].sum())), 0]


def test_every_prefix_of_a_resample_follows_the_weights():
    points, weights = torch.arange(3.0).view(1, 3, 1).expand(-1, -1, 3), torch.tensor([[1.0, 0, 3]])
    drawn = resample(points, weights, 1000)[0, :, 0].long()
    for count in 40, 1000:
        assert (drawn[:count].bincount() / count).tolist() == pytest.approx(
            [0.25, 0, 0.75], abs=0.03
        )


def test_a_resample_of_a_golden_spiral_lies_all_around_it():
    ball = torch.zeros(1, 1, 3), torch.eye(3)[None, None], torch.ones(1, 1)
    spiral = spread_points(*ball, 1, torch.zeros(1), 4096)[0]
    weights = (torch.arange(4096) < torch.arange(3800, 4097)[:, None]).float()
    drawn = resample(spiral.expand(len(weights), -1, -1), weights, 512)
    assert drawn[..., :2].mean(1).norm(dim=-1).max() < 0.15


@pytest.mark.parametrize("ensemble", [*PUBLISHED, "homogeneous", "heterogeneous"])
def test_each_shipped_ensemble_completes_the_hidden_side(frame, result, ensemble):
    truth = label_simulated("", frame)
    found = Pipeline(Settings(ensemble, points=2048))(truth.cloud)
    scores = score([(truth, found)]).summary()
    assert scores["on_surface"] > 0.5 and scores["hidden_coverage"] > 0.5
    assert {len(truss.cloud) for truss in found.trusses} <= set(range(1500, 2049))
    assert_same_fruits(centres(found), centres(result), tolerance=0.003)


def test_trussnets_and_point_networks_mix_and_untrained_weights_do_no_harm(tmp_path, frame):
    torch.manual_seed(0)
    trained = Checkpoint.load(find_weights("topnet"))
    untrained = PUBLISHED["topnet"](**trained.description.sizes).state_dict()
    Checkpoint(trained.description, untrained).save(tmp_path / "rubbish.safetensors")
    truth, errors = label_simulated("", frame), []
    for members in "pcn, pointr", "pcn, pointr, rubbish.safetensors", "pcn, pointr, trussnet_0":
        (tmp_path / "e.yaml").write_text(f"members: [{members}]\ncriterion: consensus")
        found = Pipeline(Settings(str(tmp_path / "e.yaml"), points=2048))(truth.cloud)
        errors.append(score([(truth, found)]).summary()["surface_mm"])
    assert errors[1] < 1.06 * errors[0] and errors[2] < errors[0]


@needs_shared_data
def test_every_network_reaches_its_target_on_the_ripe_greenhouse():
    frames = list(read_labelled_folder(SHARED / "greenhouse_synthetic", ["01", "02", "03", "04"]))
    for name in PUBLISHED:
        pipeline = Pipeline(Settings(name))
        scores = score((frame, pipeline(frame.cloud)) for frame in frames).summary()
        assert min(scores["on_surface"], scores["hidden_coverage"]) >= 0.6, name
