from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.simulation.frames import field_frame, photograph
from pcc_ensemble_ros.simulation.geometry import random_directions
from pcc_ensemble_ros.simulation.raycast import raycast
from pcc_ensemble_ros.simulation.sensor import measure_depth
from pcc_ensemble_ros.simulation.solids import BOX, CYLINDER, SPHERE
from pcc_ensemble_ros.simulation.thesis import thesis_frame, thesis_pair
from pcc_ensemble_ros.simulation.truss import Variety, grow_truss

CAMERA = Camera.centred(212, 120, 108)


def assert_no_overlap(rng, trusses):
    centres = np.concatenate([truss.centres for truss in trusses])
    axes = np.concatenate([truss.fruit_axes for truss in trusses])
    skins = centres[:, None] + random_directions(rng, 300) @ axes.transpose(0, 2, 1)
    for index, inverse in enumerate(np.linalg.inv(axes)):
        others = np.delete(skins, index, axis=0) - centres[index]
        assert np.linalg.norm(others @ inverse.T, axis=-1).min(initial=1) > 0.999


@pytest.mark.parametrize("hanging", [True, False])
def test_fruits_never_overlap_or_sink_through_the_floor(hanging):
    for seed in range(150):
        rng = np.random.default_rng(seed)
        truss = grow_truss(rng, Variety.random(rng, hanging), hanging)
        assert_no_overlap(rng, [truss])
        assert hanging or truss.surface(rng, 500)[:, 2].min() > -1e-3


def test_fruits_of_neighbouring_trusses_never_overlap():
    for seed in range(25):
        rng = np.random.default_rng(seed)
        if trusses := field_frame(rng, CAMERA).scene.trusses:
            assert_no_overlap(rng, trusses)


def test_a_softer_stem_sags_further():
    def height(seed, stiffness):
        variety = replace(Variety(), stiffness=stiffness)
        return grow_truss(np.random.default_rng(seed), variety, hanging=True).centres[:, 2].mean()

    assert np.mean([height(seed, 0.9) - height(seed, 0.1) for seed in range(10)]) > 0.002


@pytest.mark.parametrize("shape", [SPHERE, CYLINDER, BOX])
def test_raycast_matches_marching_along_each_ray(shape):
    camera, centre = Camera.centred(24, 24, 40), np.array([0.01, 0, 0.5])
    axes = np.linalg.qr(np.random.default_rng(shape).normal(size=(3, 3)))[0] * [0.05, 0.08, 0.06]
    depth = raycast(camera, np.array([shape]), centre[None], axes[None])[0]
    steps = np.arange(0.3, 0.7, 2e-4)
    samples = camera.unproject(np.ones((24, 24)))[:, :, None] * steps[:, None]
    x, y, z = np.moveaxis(np.abs((samples - centre) @ np.linalg.inv(axes).T), -1, 0)
    size = {
        SPHERE: x**2 + y**2 + z**2,
        CYLINDER: np.maximum(x**2 + y**2, z),
        BOX: np.max([x, y, z], 0),
    }
    inside = size[shape] < 1
    hit = inside.any(-1)
    assert hit.sum() > 50 and (np.isfinite(depth) != hit).sum() <= 1
    np.testing.assert_allclose(depth[hit], steps[inside.argmax(-1)][hit], atol=3e-4)


def test_an_exact_camera_measures_the_true_surface(frame):
    rng = np.random.default_rng(0)
    exact = photograph(rng, frame.scene, frame.camera, fault_severity=None)
    truss = frame.scene.trusses[0]
    seen = frame.camera.unproject(exact.depth)[np.isin(exact.parts, truss.fruits)]
    assert KDTree(truss.surface(rng, 60000)).query(seen)[0].mean() < 8e-4
    assert 0.7 < exact.visible[0].max() <= 1


def test_faults_grow_with_severity(frame):
    def error(seed, severity):
        rng, glare = np.random.default_rng(seed), np.zeros(frame.depth.shape, bool)
        depth = measure_depth(rng, frame.true_depth, glare, frame.camera.fx, severity)
        return np.abs(depth - frame.true_depth)[(frame.parts >= 0) & (depth > 0)].mean()

    mild, severe = (np.mean([error(seed, level) for seed in range(4)]) for level in (0, 1))
    assert mild < 0.001 < 0.002 < severe


def test_a_seed_fixes_the_frame():
    first, again = (field_frame(np.random.default_rng(5), CAMERA) for _ in range(2))
    np.testing.assert_array_equal(first.colour, again.colour)
    np.testing.assert_array_equal(first.depth, again.depth)


@pytest.mark.parametrize("seed", range(5))
def test_the_thesis_preset(seed):
    diameters = thesis_frame(np.random.default_rng(seed)).scene.trusses[0].diameters
    assert len(diameters) == 5
    assert 0 < np.abs(diameters / Variety().diameter - 1).max() <= 0.05
    partial, complete = thesis_pair(np.random.default_rng(seed))
    assert partial.shape == complete.shape == (2048, 3)
    assert (
        KDTree(complete).query(partial)[0].mean()
        < 0.003
        < KDTree(partial).query(complete)[0].mean()
    )
