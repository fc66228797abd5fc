import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation

from pcc_ensemble_ros.cropping.normalise import observe
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.evaluation.scores import nearest, score
from pcc_ensemble_ros.evaluation.truth import label_simulated
from pcc_ensemble_ros.fruit import reader
from pcc_ensemble_ros.fruit.votes import count_fruits
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.cloud_files import write_ply
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.mapping.moving import moved
from pcc_ensemble_ros.networks.profile import Profile
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.settings import CropSettings, Settings
from pcc_ensemble_ros.simulation.frames import DEFAULT_CAMERA, photograph
from pcc_ensemble_ros.simulation.practice import practice_cloud
from pcc_ensemble_ros.simulation.showcase import greenhouse_frame
from pcc_ensemble_ros.simulation.thesis import thesis_frame, thesis_pair

from helpers import assert_same_fruits, centres


@pytest.fixture(scope="module")
def uncropped():
    return Pipeline(Settings(crop=CropSettings(method="none")))


def test_it_finds_and_completes_each_truss(frame, result):
    scores = score([(label_simulated("", frame), result)]).summary()
    assert scores["recall"] == scores["precision"] == scores["grouped"] == 1
    assert scores["f5"] > 0.88 and scores["hidden_coverage"] > 0.7
    assert [len(truss.cloud) for truss in result.trusses] == [8192, 8192]
    stages = {name: time for name, time in result.timing_ms.items() if name != "total"}
    assert list(stages) == ["crop", "read", "complete", "describe"]


def test_observed_points_lie_on_the_measurement_and_inferred_ones_behind_it(frame, result):
    for truss in result.trusses:
        gaps = nearest(truss.cloud.points, truss.crop.points)
        assert 0.2 < truss.observed.mean() < 0.6
        # A thin stem's pixel can hold points that the crop left out.
        assert nearest(truss.cloud.points[truss.observed], frame.cloud().points).max() < 0.007
        assert np.quantile(gaps[truss.observed], 0.999) < 0.007
        assert gaps[~truss.observed].mean() > 3 * gaps[truss.observed].mean()
        assert (truss.uncertainty > 0).all() and np.median(truss.uncertainty) < 0.01


def test_the_box_holds_the_cloud_tightly(result):
    for truss in result.trusses:
        turn = Rotation.from_quat(truss.pose.orientation).inv()
        local = turn.apply(truss.cloud.points - truss.pose.position)
        np.testing.assert_allclose([-local.min(0), local.max(0)], [truss.size / 2] * 2, atol=1e-5)


@torch.inference_mode()
def test_a_fruits_ellipsoid_is_the_one_that_was_drawn_in_any_frame(monkeypatch, pipeline, frame):
    def plums(*arguments):
        fruits = count_fruits(*arguments)
        return fruits._replace(shapes=fruits.shapes + torch.tensor([0.2, -0.1, 0.05, 0.1, 0]))

    monkeypatch.setattr(reader, "count_fruits", plums)
    cloud = frame.cloud()
    axes = np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]])
    found = pipeline(Cloud.from_arrays(cloud.points @ axes, cloud.colours))
    turn = Transform(Rotation.from_rotvec([1, 2, 3]).as_matrix(), np.ones(3))
    for truss in [*found.trusses, *moved(found, turn).trusses]:
        for fruit in truss.fruits:
            assert np.linalg.eigvalsh(fruit.stretch).max() > 1.15
            on_sphere = (truss.cloud.points - fruit.center) @ np.linalg.inv(fruit.stretch).T
            off_skin = np.abs(np.linalg.norm(on_sphere, axis=1) - fruit.diameter / 2)
            assert (off_skin < 1e-5).sum() > 300


def test_consensus_of_trussnets_alone_draws_their_parts(frame, result):
    pipeline = Pipeline(Settings(criterion="consensus"))
    assert pipeline.criterion == "parts"
    for found, expected in zip(pipeline(frame.cloud()).trusses, result.trusses, strict=True):
        np.testing.assert_allclose(found.cloud.points, expected.cloud.points, atol=1e-3)


@pytest.mark.parametrize("criterion", ["uniform", "fusion"])
def test_fruits_do_not_depend_on_the_criterion(frame, result, criterion):
    found = Pipeline(Settings(criterion=criterion, points=512))(frame.cloud())
    assert_same_fruits(centres(found), centres(result), tolerance=1e-4)


def test_point_order_does_not_matter(pipeline, frame, result):
    cloud = frame.cloud()
    shuffled = cloud.take(np.random.default_rng(0).permutation(len(cloud)))
    assert_same_fruits(centres(pipeline(shuffled)), centres(result), tolerance=2e-4)


@pytest.mark.parametrize(
    "axes",
    [
        [[0, -1, 0], [0, 0, -1], [1, 0, 0]],
        [[1, 0, 0], [0, -1, 0], [0, 0, -1]],
        [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    ],
    ids=["x forward", "z backward", "y forward"],
)
def test_results_come_in_the_axes_of_the_input(pipeline, frame, result, axes):
    cloud = frame.cloud()
    turned = pipeline(Cloud.from_arrays(cloud.points @ axes, cloud.colours))
    assert_same_fruits(centres(turned), centres(result) @ axes, tolerance=1e-5)
    np.testing.assert_allclose(turned.trusses[0].stem, result.trusses[0].stem @ axes, atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_no_surface_lies_where_the_camera_saw_empty_space(pipeline, seed):
    scene = greenhouse_frame(seed).scene
    exact = photograph(np.random.default_rng(seed), scene, DEFAULT_CAMERA, fault_severity=None)
    points = np.concatenate([truss.cloud.points for truss in pipeline(exact.cloud()).trusses])
    columns, rows, _ = np.rint(points @ DEFAULT_CAMERA.matrix.T / points[:, 2:]).astype(int).T
    nearest_depth = np.pad(ndimage.minimum_filter(exact.depth, 7), 1)
    measured = nearest_depth[rows.clip(-1, 480) + 1, columns.clip(-1, 848) + 1]
    assert (points[:, 2] < measured - 0.01).mean() < 0.004


def test_a_box_keeps_one_truss(frame):
    truss = frame.scene.trusses[0]
    low, high = truss.positions.min(0) - 0.04, truss.positions.max(0) + 0.04
    crop = CropSettings(method="box", box_min=tuple(low), box_max=tuple(high))
    boxed = Pipeline(Settings(crop=crop))
    assert_same_fruits(centres(boxed(frame.cloud())), truss.centres, tolerance=0.005)
    far = boxed(Cloud.from_arrays(frame.cloud().points * 5))
    assert far.trusses == far.rejected == []


@pytest.mark.parametrize("centred", [False, True])
def test_one_object_without_colour_or_scene(uncropped, centred):
    truth = thesis_frame(np.random.default_rng(1)).scene.trusses[0].centres
    partial, _ = thesis_pair(np.random.default_rng(1))
    shift = partial.mean(0) * centred
    found = uncropped(Cloud.from_arrays(partial - shift))
    assert_same_fruits(centres(found), truth - shift, tolerance=0.01)


@pytest.mark.parametrize(
    ("points", "reason"),
    [
        (np.array([[0, 0, 0.5]]), "too few points"),
        (np.tile([0, 0, 0.5], (100, 1)), "no fruit"),
        (np.linspace([0, 0, 0.3], [0, 0, 0.6], 100), "no fruit"),
        (np.mgrid[-0.6:0.6:99j, -0.1:0.1:9j, 1:1:1j].T, "too large"),
        (np.mgrid[-0.2:0.2:20j, -0.2:0.2:20j, 1:1:1j].T, "too sparse"),
        (np.mgrid[-0.1:0.1:150j, -0.05:0.05:75j, 0.5:0.5:1j].T, "no fruit"),
    ],
)
def test_a_poor_crop_is_reported_with_its_reason(uncropped, points, reason):
    found = uncropped(Cloud.from_arrays(points))
    assert found.trusses == []
    assert [reason in rejection.reason for rejection in found.rejected] == [True]


@pytest.mark.parametrize("count", [0, 1, 2, 50])
def test_next_to_no_points_give_no_trusses(pipeline, frame, count):
    assert pipeline(frame.cloud().take(np.arange(count))).trusses == []


def test_unusable_clouds_name_their_fault(pipeline, frame):
    cloud = frame.cloud()
    with pytest.raises(InputError, match="no colour"):
        pipeline(Cloud(cloud.points))
    with pytest.raises(InputError, match="millimetres"):
        pipeline(Cloud(cloud.points * 1000, cloud.colours))
    with pytest.raises(InputError, match="camera's own frame"):
        pipeline(Cloud(cloud.points - cloud.points.mean(0), cloud.colours))


def test_warming_up_reaches_every_stage(pipeline):
    assert pipeline(practice_cloud()).trusses


@pytest.mark.parametrize("white", [False, True])
def test_balls_without_stalks_are_no_truss(pipeline, white):
    cloud = practice_cloud(stalks=False)
    if white:
        first = cloud.points[:, 0] < -0.02
        cloud.colours[first] = cloud.colours[first].max(1, keepdims=True)
    assert not pipeline(cloud).trusses


@pytest.mark.parametrize("seed", range(4))
def test_a_crop_fits_its_view_and_comes_back_in_metres(seed):
    torch.manual_seed(seed)
    points = (
        torch.randn(2000, 3) * torch.rand(3) * 0.04
        + torch.rand(3) * 0.3
        + torch.tensor([0, 0, 0.4])
    )
    colours, labels = torch.zeros(2000, 3, dtype=torch.uint8), torch.zeros(2000, dtype=torch.int16)
    observation, normalisation = observe(points, colours, labels, [points], Profile())
    local = (points - normalisation.centre) @ normalisation.axes[0].T / normalisation.scale
    torch.testing.assert_close(normalisation.to_metres(local[None])[0], points)
    pixels = points @ normalisation.projections(Profile())[0].T
    pixels = pixels[:, :2] / pixels[:, 2:]
    assert (pixels > 0).all() and (pixels < torch.tensor(observation.view.depth.shape[:0:-1])).all()


@pytest.mark.parametrize("ensemble", ["default", "heterogeneous"])
def test_no_frame_after_the_warm_up_compiles(tmp_path, frame, ensemble):
    write_ply(tmp_path / "frame.ply", frame.cloud(), {})
    program = f"""
import gc, numba, numpy
from pcc_ensemble_ros.io.cloud_files import read_cloud
from pcc_ensemble_ros.pipeline import Pipeline, Settings
(pipeline := Pipeline(Settings("{ensemble}"))).warm_up()
kernels = [o for o in gc.get_objects() if type(o) is numba.core.registry.CPUDispatcher]
before, cloud = [len(k.signatures) for k in kernels], read_cloud("frame.ply")
for part in cloud, cloud.take(numpy.flatnonzero(cloud.points[:, 0] > 0)):
    assert pipeline(part).trusses
assert not (late := [k for k, count in zip(kernels, before) if len(k.signatures) > count]), late
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
