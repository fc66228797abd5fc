import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.fruit.parts import depth_weights
from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.ops.agglomerate import agglomerate
from pcc_ensemble_ros.ops.backend import using
from pcc_ensemble_ros.ops.cluster_votes import cluster_votes, cluster_votes_plain, pool_votes
from pcc_ensemble_ros.ops.device import choose_device
from pcc_ensemble_ros.ops.ellipsoids import spread_points, stretch
from pcc_ensemble_ros.ops.label_points import label_points, label_points_plain
from pcc_ensemble_ros.ops.nearest_skin import nearest_skin, nearest_skin_plain
from pcc_ensemble_ros.ops.rasterize import rasterize, splat_compiled, splat_plain
from pcc_ensemble_ros.ops.ray_density import ray_counts, ray_counts_plain, ray_spacings

seeds = pytest.mark.parametrize("seed", range(4))
PROJECTION = torch.tensor([[30.0, 2, 12], [-2, 30, 8], [0.1, 0, 1]])


def scatter(seed, count=3000):
    """Points in front of, beside and behind a camera."""
    torch.manual_seed(seed)
    return torch.randn(count, 3) * 0.3 + torch.tensor([0, 0, 0.5])


@seeds
def test_compiled_splat_matches_plain(seed):
    points = scatter(seed)
    colours = torch.randint(256, (len(points), 3), dtype=torch.uint8)
    labels = torch.randint(-1, 2, (len(points),), dtype=torch.int16)
    radii = torch.tensor([1, 1.3 + seed])
    arguments = points, colours, labels, PROJECTION.repeat(2, 1, 1), radii, (16, 24)
    (*sums, keys), (*plain_sums, plain_keys) = splat_compiled(*arguments), splat_plain(*arguments)
    torch.testing.assert_close(sums, plain_sums, rtol=1e-3, atol=0.02)
    assert ((keys - plain_keys).abs() < 4).float().mean() > 0.99


def test_rasterize_returns_the_image_that_a_cloud_came_from():
    rng, camera = np.random.default_rng(0), Camera.centred(24, 16, 32)
    depth = rng.uniform(0.3, 1, (16, 24)).astype(np.float32)
    colour = rng.integers(256, size=(16, 24, 3), dtype=np.uint8)
    cloud = camera.cloud(depth, colour).take(rng.permutation(depth.size))
    tensors = map(torch.from_numpy, (cloud.points, cloud.colours, np.zeros(depth.size, np.int16)))
    raster = rasterize(*tensors, torch.tensor(camera.matrix)[None].float(), torch.ones(1), (16, 24))
    np.testing.assert_array_equal(raster.depth[0], depth)
    np.testing.assert_allclose(raster.colour[0] * 255, colour, atol=0.01)
    assert raster.coverage.min() > 0.999 and raster.mask.min() > 0.999


@seeds
def test_compiled_ray_counts_match_plain(seed):
    assert torch.equal(ray_counts(scatter(seed)), ray_counts_plain(scatter(seed)))


@pytest.mark.parametrize("focal", [215, 430, 900])
def test_ray_spacing_recovers_the_focal_length(focal):
    points = Camera.centred(200, 150, focal).cloud(np.ones((150, 200)), None).points
    counts = torch.stack([ray_counts(torch.from_numpy(points[::step].copy())) for step in (1, 4)])
    spacings = ray_spacings(counts)
    assert (1 / spacings).tolist() == pytest.approx([focal, focal / 2], rel=0.15)
    assert 1 / spacings[0] == pytest.approx(focal, rel=0.06)
    assert spacings.equal(using("plain")(ray_spacings)(counts))


@seeds
def test_compiled_labels_match_plain(seed):
    points = scatter(seed)
    arguments = points, PROJECTION, torch.randint(-1, 3, (16, 24)).short(), torch.rand(16, 24), 0.2
    labels = label_points(*arguments)
    assert torch.equal(labels, label_points_plain(*arguments))
    assert set(labels.tolist()) == {-1, 0, 1, 2}


@seeds
def test_compiled_clusters_match_plain(seed):
    torch.manual_seed(seed)
    votes = torch.randn(3, 200, 3), torch.rand(3, 200) + 0.3, torch.randn(3, 200).clamp_min(0)
    arguments = *votes[:2], torch.rand(3, 200), votes[2], 20
    clusters = cluster_votes(*arguments)
    assert torch.equal(clusters, cluster_votes_plain(*arguments))
    pooled = pool_votes(votes[0], votes[2], clusters, 20)
    torch.testing.assert_close(pooled[1, 2], (votes[2] * (clusters == 2))[1] @ votes[0][1])


def test_votes_strung_along_a_ray_join_only_where_their_depth_is_loose():
    centres = torch.tensor([[[0, 0, 0], [0, 0, 3.0], [0, 0, -3.0], [1.5, 0, 0]]])
    z_weights = depth_weights(torch.ones(1, 4), torch.tensor([[0.1, 1.5, 0.1, 1.5]]))
    clusters = cluster_votes(
        centres, torch.ones(1, 4), z_weights, torch.tensor([[4.0, 3, 2, 1]]), 9
    )
    assert clusters.tolist() == [[0, 0, 1, 2]]


def naive_groups(evidence, weights):
    groups = [[node] for node in range(len(evidence))]
    sums, totals = ((table + table.T).numpy() for table in (evidence * weights, weights))
    while len(groups) > 1:
        means = {
            (a, b): sums[np.ix_(groups[a], groups[b])].sum() / total
            for b in range(len(groups))
            for a in range(b)
            if (total := totals[np.ix_(groups[a], groups[b])].sum())
        }
        if max(means.values(), default=0) <= 0:
            break
        a, b = max(means, key=means.get)
        groups[a] += groups.pop(b)
    return sorted(map(sorted, groups))


@seeds
def test_agglomerate_joins_as_the_naive_search_does(seed):
    torch.manual_seed(seed)
    evidence = torch.randn(24, 24)
    weights = torch.rand(24, 24) * (torch.rand(24, 24) < 0.3)
    groups = agglomerate(torch.arange(24).expand(24, 24), evidence, weights)
    found = sorted((groups == group).nonzero()[:, 0].tolist() for group in groups.unique())
    assert found == naive_groups(evidence, weights)


def test_a_doubtful_node_does_not_bridge_two_groups():
    evidence = torch.tensor([[5.0, -3, 1], [-3, 5, 1], [1, 1, 5]])
    groups = agglomerate(torch.arange(3).expand(3, 3), evidence, torch.ones(3, 3))
    assert groups[0] != groups[1]


@seeds
def test_stretch_is_the_matrix_exponential(seed):
    torch.manual_seed(seed)
    xx, yy, xy, xz, yz = shape = torch.randn(5) * 0.08
    log = torch.tensor([[xx, xy, xz], [xy, yy, yz], [xz, yz, -xx - yy]])
    torch.testing.assert_close(stretch(shape), torch.linalg.matrix_exp(log), atol=1e-3, rtol=0)


def test_points_spread_evenly_and_by_area():
    areas = torch.tensor([[3.0, 0, 1], [0, 0, 0]])
    axes = torch.eye(3).expand(2, 3, 3, 3)
    points, solids = spread_points(torch.zeros(2, 3, 3), axes, areas, 2, torch.full((2,), 0.5), 800)
    assert torch.bincount(solids[0]).tolist() == [600, 0, 200]
    assert (solids[1] == -1).all()
    sphere, tube = points[0, :600], points[0, 600:]
    torch.testing.assert_close(sphere.norm(dim=1), torch.ones(600))
    torch.testing.assert_close(tube[:, :2].norm(dim=1), torch.ones(200))
    gaps = KDTree(sphere).query(sphere, 2)[0][:, 1]
    assert gaps.min() > 0.8 * gaps.max()


def test_an_absent_device_is_named():
    assert choose_device("auto").type == ("cuda" if torch.cuda.is_available() else "cpu")
    with pytest.raises(InputError, match="'cuda:99' is not available"):
        choose_device("cuda:99")


@pytest.mark.parametrize("seed", range(3))
def test_the_nearest_skin_matches_its_plain_twin(seed):
    torch.manual_seed(seed)
    points, centres = torch.rand(2, 500, 3), torch.rand(2, 20, 3)
    radii = torch.rand(2, 20) * 0.2
    usable = torch.rand(2, 20) < torch.tensor([[0.5], [0]])
    found, expected = (
        f(points, centres, radii, usable) for f in (nearest_skin, nearest_skin_plain)
    )
    assert (found == expected).float().mean() > 0.995 and usable[0, found[0]].all()
