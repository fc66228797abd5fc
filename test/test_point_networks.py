import pytest
import torch
import torch.nn.functional as F
from pcc_ensemble_ros.training.fitting.trainer import train
from pcc_ensemble_ros.training.recipe import Loss, Recipe, Schedule, load_recipe
from pcc_ensemble_ros.training.tasks.points import PointTask

from pcc_ensemble_ros.cropping.normalise import fit_frames
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.networks.checkpoint import Checkpoint, Description
from pcc_ensemble_ros.networks.cpnet import mirror_expand
from pcc_ensemble_ros.networks.edge_conv import EdgeConv
from pcc_ensemble_ros.networks.grnet import Up
from pcc_ensemble_ros.networks.layers import Dense, freeze, relu
from pcc_ensemble_ros.networks.registry import POINT_NETWORKS
from pcc_ensemble_ros.networks.scan import Scan
from pcc_ensemble_ros.ops.chamfer import chamfer
from pcc_ensemble_ros.ops.farthest import take

from tiny_networks import TINY_SIZES, VARIANTS, ellipsoid_pairs, write_pairs

CPU = torch.device("cpu")
variants = pytest.mark.parametrize(("name", "sizes"), VARIANTS.values(), ids=VARIANTS)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    return write_pairs(tmp_path_factory.mktemp("pairs"))


def test_every_network_is_tested():
    assert set(TINY_SIZES) == set(POINT_NETWORKS)


@variants
def test_it_overfits_a_few_shapes(tmp_path, pairs, name, sizes):
    recipe = Recipe(
        name, sizes=sizes, steps=200, batch=4, optimiser="adam", learning_rate=0.01,
        weight_decay=0, precision="float32", schedule=Schedule(warm_up=5),
        loss=Loss(occupancy=1),
    )  # fmt: skip
    trained = Checkpoint.load(train(recipe, pairs, tmp_path, CPU))
    input_alone = chamfer(*torch.from_numpy(ellipsoid_pairs(4))).mean()
    assert trained.description.training_chamfer < 0.8 * input_alone


@variants
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_every_weight_gets_a_gradient(pairs, name, sizes, precision):
    recipe = Recipe(name, sizes=sizes, batch=4, precision=precision, loss=Loss(gridding=1))
    network, task = POINT_NETWORKS[name](**sizes), PointTask(recipe, pairs, CPU)
    task.prepare(network)
    sum(task.losses(network, 0).values()).backward()
    for key, weight in network.named_parameters():
        assert weight.grad.isfinite().all(), key
        # A bias just before a normalisation or a softmax cancels out.
        assert weight.grad.any() or key.endswith("bias"), key


@variants
def test_a_checkpoint_reloads_to_the_same_output_and_freezing_keeps_it(tmp_path, name, sizes):
    network, points = POINT_NETWORKS[name](**sizes), torch.rand(3, 100, 3) - 0.5
    for _ in range(3):
        network(Scan(points))  # moves the running statistics
    expected = network.eval()(Scan(points)).points
    Checkpoint(Description(name, sizes, "none", 0, "bagging", 1, 1.0), network.state_dict()).save(
        tmp_path / "w"
    )
    reloaded = Checkpoint.load(tmp_path / "w").build()
    torch.testing.assert_close(reloaded(Scan(points)).points, expected, atol=1e-6, rtol=0)
    freeze(reloaded, torch.float32)
    torch.testing.assert_close(reloaded(Scan(points)).points, expected, atol=1e-4, rtol=0)


@variants
@pytest.mark.parametrize(("count", "reach"), [(1, 1), (5, 0), (5000, 1), (100, 1e4)])
def test_any_number_of_points_at_any_range_is_safe(name, sizes, count, reach):
    network = POINT_NETWORKS[name](**sizes).eval()
    points = network(Scan(torch.randn(1, count, 3) * reach)).points
    assert points.isfinite().all() and points.dtype == torch.float32
    assert points.shape == network(Scan(torch.randn(1, 64, 3))).points.shape


# The reference PoinTr also builds the geometry branch in the 12 blocks that never call it.
UNUSED_IN_POINTR = (5 * 2 + 7 * 4) * (768 * 384 + 384) / 1e6


@pytest.mark.parametrize(
    ("preset", "changes", "millions", "points"),
    [
        ("foldingnet_paper", {"graph": False}, 2.41, 2025),
        ("foldingnet_paper", {}, 2.0, 2025),
        ("pcn_paper", {}, 4.11, 2048),
        ("topnet_paper", {}, 6.03, 2048),
        ("grnet_paper", {}, 76.7, 2048),
        ("snowflakenet_paper", {}, 19.29, 2048),
        ("pointr_paper", {}, 42.5 - UNUSED_IN_POINTR, 4064),
        ("cpnet_paper", {}, 76.4, 1536 + 512),
        ("cpnet_paper_dense", {}, 583, 2048 + 4096),
    ],
)
def test_paper_presets_have_the_published_sizes(preset, changes, millions, points):
    recipe = load_recipe(preset, {"sizes": changes})
    with torch.device("meta"):
        network = POINT_NETWORKS[recipe.network](**recipe.sizes)
        assert network(Scan(torch.empty(2, 2048, 3))).points.shape == (2, points, 3)
    assert sum(w.numel() for w in network.parameters()) / 1e6 == pytest.approx(millions, rel=0.005)


def test_a_wrong_size_is_named():
    with pytest.raises(InputError, match=r"did you mean 'sizes\.coarse'"):
        POINT_NETWORKS["pcn"](course=3)


def test_a_dense_layer_of_parts_equals_one_of_their_concatenation():
    layer = Dense((5, 2, 3), 7, relu, norm=True)
    parts = torch.randn(2, 1, 1, 5), torch.randn(1, 1, 4, 2), torch.randn(2, 6, 1, 3)
    whole = torch.cat([part.expand(2, 6, 4, -1) for part in parts], -1).flatten(0, 2)
    expected = layer.norm(F.linear(whole, layer.weight, layer.bias)).relu()
    torch.testing.assert_close(layer(*parts).flatten(0, 2), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("norm", ["batch", "group", "none"])
def test_the_edge_convolution_equals_one_over_explicit_edges(norm):
    layer, x = EdgeConv(5, 8, norm), torch.randn(2, 30, 5, requires_grad=True)
    graph = torch.rand(2, 12, 30).argsort()[..., :6]
    centres = x[:, :12, None].expand(-1, -1, 6, -1)
    edges = F.linear(torch.cat([take(x, graph) - centres, centres], -1), layer.weight, layer.bias)
    edges = edges.flatten(1, 2).mT
    if module := layer.norm or layer.group_norm:
        torch.nn.init.normal_(module.weight)  # negative scales too
        edges = (
            F.batch_norm(edges, None, None, module.weight, module.bias, training=True)
            if layer.norm
            else module(edges)
        )
    outputs = layer(x, x[:, :12], graph), F.leaky_relu(edges, 0.2).mT.unflatten(1, (12, 6)).amax(2)
    results = [(y, *torch.autograd.grad(y.square().sum(), (x, layer.weight))) for y in outputs]
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-4)


def test_the_up_block_is_a_transposed_convolution():
    layer, x = Up(3, 2, None, norm=False, bias=False), torch.randn(1, 3, 4, 4, 4)
    # Along each axis, tap t of phase p is the transposed kernel's tap p + 2 (1 - t).
    kernel = layer.weight.view(2, 2, 2, 2, 2, 2, 2, 3).flip(4, 5, 6)
    kernel = kernel.permute(7, 0, 4, 1, 5, 2, 6, 3).reshape(3, 2, 4, 4, 4)
    torch.testing.assert_close(layer(x), F.conv_transpose3d(x, kernel, stride=2, padding=1))


def test_mirror_expansion_keeps_each_point_and_reflects_its_distinct_neighbour():
    points = torch.tensor([[[0.0, 0, 0], [1, 0, 0], [5, 0, 0]]])
    assert mirror_expand(points, 1)[0, :, 0].tolist() == [0, -1, 1, 2, 5, 9]


def test_the_camera_frame_is_the_same_at_any_roll_and_holds_the_hidden_side():
    partial, complete = torch.from_numpy(ellipsoid_pairs(6))
    turn = torch.linalg.matrix_exp(torch.tensor([[0, 1.1, 0], [-1.1, 0, 0], [0, 0, 0]]))
    frames, turned = (fit_frames(points, "camera") for points in (partial, partial @ turn))
    inside = frames.from_metres(complete)
    torch.testing.assert_close(inside, turned.from_metres(complete @ turn), atol=2e-3, rtol=0)
    torch.testing.assert_close(frames.to_metres(inside), complete)
    assert (inside.abs().amax(-1) < 1).float().mean() > 0.8
