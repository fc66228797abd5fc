from itertools import product

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

from pcc_ensemble_ros.evaluation.cloud_metrics import compare, formulas
from pcc_ensemble_ros.ops.chamfer import chamfer
from pcc_ensemble_ros.ops.farthest import farthest, farthest_plain, take
from pcc_ensemble_ros.ops.gridding import (
    cubic_features,
    filled_cells,
    gridding,
    gridding_distance,
    gridding_reverse,
)
from pcc_ensemble_ros.ops.group_max import group_max, linear_max, row_max
from pcc_ensemble_ros.ops.nearest import nearest, nearest_plain
from pcc_ensemble_ros.ops.neighbours import neighbours, neighbours_plain

sizes = pytest.mark.parametrize("size", [1, 2, 17, 64, 65, 300, 1500])
CORNERS = list(product((0, 1), repeat=3))


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@sizes
def test_farthest_points_match_plain_and_take_duplicates_once(size):
    points = torch.randn(2, size, 3).round(decimals=1 if size < 100 else 6)
    points[:, size // 2 :] = points[:, :1]
    order = farthest(points, size + 3)
    assert torch.equal(order[:, :size], farthest_plain(points, size, torch.ones(2, size)))
    weights = torch.rand(2, size)
    assert torch.equal(farthest(points, size, weights), farthest_plain(points, size, weights))
    assert torch.equal(order[:, :size].sort().values[0], torch.arange(size))
    assert order.shape == (2, size + 3)


@sizes
@pytest.mark.parametrize("count", [1, 16, 70])
def test_neighbours_match_a_tree(size, count):
    points, among = torch.randn(2, 1100, 3), torch.randn(2, size, 3)
    count_found = min(count, size)
    expected = [
        KDTree(a).query(p, range(1, count_found + 1))[0] for p, a in zip(points, among, strict=True)
    ]
    searches = [neighbours(points, among, count), neighbours_plain(points, among, count_found)]
    if count == 1:
        searches += [search(points, among)[..., None] for search in (nearest, nearest_plain)]
    for found in searches:
        distances = (take(among, found) - points[:, :, None]).norm(dim=-1)
        np.testing.assert_allclose(distances, expected, atol=1e-5)


@pytest.mark.parametrize("value", [0.5, np.nan, np.inf, 1e30])
def test_searches_stay_in_bounds_on_equal_or_broken_points(value):
    points = torch.full((1, 200, 3), value)
    points[:, ::7] = torch.randn(29, 3)
    for found in neighbours(points, points, 16), nearest(points, points), farthest(points, 50):
        assert found.min() >= 0 and found.max() < 200
    assert all(len(set(row)) == 16 for row in neighbours(points, points, 16)[0].tolist())


def assert_same_with_gradients(fast, naive, *inputs, tolerance=1e-4):
    outputs = fast(*inputs), naive(*inputs)
    upstream = torch.randn_like(outputs[0])
    results = [(out, *torch.autograd.grad(out, inputs, upstream)) for out in outputs]
    torch.testing.assert_close(*results, atol=tolerance, rtol=tolerance)


def test_chamfer_matches_a_table_of_distances_and_survives_coincident_points():
    def naive(first, second):
        table = (first[:, :, None] - second[:, None]).norm(dim=-1)
        return (table.amin(1).mean(1) + table.amin(2).mean(1)) / 2

    first, second = (torch.randn(2, n, 3, requires_grad=True) for n in (40, 55))
    assert_same_with_gradients(chamfer, naive, first, second)
    assert torch.autograd.grad(chamfer(first, first.detach()).sum(), first)[0].isfinite().all()


def test_maxima_match_naive_ones():
    values, weight = (
        torch.randn(3, 50, 20, requires_grad=True),
        torch.randn(9, 20, requires_grad=True),
    )
    groups = torch.rand(3, 7, 50).argsort()[..., :5]
    assert_same_with_gradients(
        lambda v: group_max(v, groups), lambda v: take(v, groups).amax(2), values
    )
    assert_same_with_gradients(row_max, lambda v: v.amax(1, True), values)
    assert_same_with_gradients(linear_max, lambda v, w: (v @ w.T).amax(1, True), values, weight)
    assert torch.equal(row_max(values.bfloat16()), values.bfloat16().amax(1, True))


def corner_weights(point, scale):
    at = point.double().numpy() * scale
    for corner in CORNERS:
        vertex = np.floor(at).astype(int) + corner
        yield corner, tuple(vertex), np.prod(1 - np.abs(at - vertex))


def test_gridding_and_cubic_features_match_loops_and_ignore_what_is_outside():
    points, features = torch.randn(1, 60, 3) * 0.8, torch.randn(1, 2, 8, 8, 8)
    points[0, 0] = 1e30
    grid, sampled = np.zeros((8, 8, 8)), np.zeros((60, 8, 2))
    for index, point in list(enumerate(points[0]))[1:]:
        for role, (_, vertex, weight) in enumerate(corner_weights(point + 1, 4)):
            if min(vertex) >= 0 and max(vertex) < 8:
                grid[vertex] += weight
                sampled[index, role] = features[(0, slice(None), *vertex)]
    np.testing.assert_allclose(gridding(points, 8)[0], grid, atol=1e-5)
    np.testing.assert_allclose(cubic_features(features, points)[0], sampled.reshape(60, -1))


def test_gridding_reverse_gives_a_lone_point_back_from_its_own_cell():
    point = torch.tensor([[[0.1, -0.33, 0.45]]], requires_grad=True)
    grid = gridding(point, 8)
    cells = filled_cells(grid)[0].nonzero().T
    points = gridding_reverse(grid, cells)
    assert cells.shape[1] == 27
    torch.testing.assert_close(points[:, 13:14], point)
    torch.testing.assert_close(
        torch.autograd.grad(points[0, 13].sum(), point)[0], torch.ones(1, 1, 3)
    )


def test_the_gridding_loss_matches_dense_grids():
    clouds = torch.rand(2, 30, 3) - 0.5, torch.rand(2, 45, 3) - 0.4
    both = torch.cat(clouds, 1).flatten(0, 1) * 4
    low = both.amin(0).floor().int().numpy() - 1
    dense = np.zeros((2, *(both.amax(0).ceil().int().numpy() + 2 - low), 2, 2, 2))
    for sign, batch in zip((1, -1), clouds, strict=True):
        for index, cloud in enumerate(batch):
            for corner, vertex, weight in (c for point in cloud for c in corner_weights(point, 4)):
                dense[(index, *(vertex - low), *corner)] += sign * weight
    assert float(gridding_distance(*clouds, scale=8)) == pytest.approx(np.abs(dense).mean(), 1e-4)


def test_metrics_on_a_case_worked_by_hand():
    points = torch.tensor([[0.0, 0, 0], [1, 0, 0]])
    truth = torch.tensor([[0.0, 0, 0], [-3, 0, 0]])
    scores = compare(points, truth, threshold=1, emd_points=2)
    assert scores == pytest.approx(
        {
            "out_to_truth": 0.5,
            "truth_to_out": 1.5,
            "chamfer": 1,
            "out_to_truth_squared": 0.5,
            "truth_to_out_squared": 4.5,
            "chamfer_squared": 5,
            "f_score": 0.5,
            "emd": 2,
        }
    )
    assert list(scores) == list(formulas("m", 1, 2))
    assert compare(points + 9, truth, 1, 0)["f_score"] == 0
