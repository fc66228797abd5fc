from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.simulation.crop import Crop, grow_crop
from pcc_ensemble_ros.simulation.frames import field_frame
from pcc_ensemble_ros.simulation.geometry import frames_along, random_directions
from pcc_ensemble_ros.simulation.lighting import LAMPS, Daylight
from pcc_ensemble_ros.simulation.raycast import raycast, raycast_crowd
from pcc_ensemble_ros.simulation.rows import (
    Backdrop,
    Conditions,
    DepthModel,
    Row,
    aisle_pose,
    build_row,
    photograph_row,
    row_frame,
)
from pcc_ensemble_ros.simulation.scenes import Layout
from pcc_ensemble_ros.simulation.solids import BOX, SPHERE, Kind, Paint, Solids
from pcc_ensemble_ros.simulation.stereo import match
from pcc_ensemble_ros.simulation.truss import Organ

CAMERA = Camera.centred(320, 200, 240)
EXACT = Conditions(depth=DepthModel.EXACT)


@pytest.fixture(scope="module")
def crops():
    def firm_crop(rng):
        crop = Crop.random(rng)
        return grow_crop(rng, replace(crop, habit=replace(crop.habit, squeeze=0)))

    return [firm_crop(np.random.default_rng(seed)) for seed in range(10)]


@pytest.fixture(scope="module")
def view():
    """Photographs one greenhouse from one pose, under the same random light each time."""
    rng = np.random.default_rng(4)
    crop = replace(Crop.random(rng), leafiness=0.2)
    greenhouse = build_row(rng, Row(crop, Backdrop.ROWS))
    pose = aisle_pose(rng, greenhouse, distance=0.45)
    return lambda **changes: photograph_row(
        np.random.default_rng(0), greenhouse, CAMERA, pose, replace(EXACT, **changes)
    )


def along_links(starts, ends, radii):
    shares = np.linspace(0, 1, 12)[:, None, None]
    return (starts + shares * (ends - starts)).reshape(-1, 3), np.tile(radii, len(shares))


def stem_beads(stems):
    links = [along_links(s.joints[:-1], s.joints[1:], s.radii[1:]) for s in stems]
    return [np.concatenate(column) for column in zip(*links, strict=True)]


def test_fruit_overlaps_no_other_fruit_stem_peduncle_or_rachis(crops):
    directions = random_directions(np.random.default_rng(0), 100)
    for scene in crops:
        centres = np.concatenate([truss.centres for truss in scene.trusses])
        axes = np.concatenate([truss.fruit_axes for truss in scene.trusses])
        skins = centres[:, None] + directions @ axes.transpose(0, 2, 1)
        inverses = np.linalg.inv(axes)
        for one, other in KDTree(centres).query_pairs(0.13):
            local = (skins[one] - centres[other]) @ inverses[other].T
            assert np.linalg.norm(local, axis=1).min() > 0.999
        beads = [stem_beads(scene.stems)]
        for truss in scene.trusses:
            woody = truss.organs[1:] <= Organ.RACHIS
            beads.append(along_links(*(column[woody] for column in truss.stem_links())))
        points, radii = (np.concatenate(column) for column in zip(*beads, strict=True))
        distances, nearest = KDTree(points).query(skins, distance_upper_bound=0.011)
        assert (distances > np.append(radii, 0)[nearest] - 1e-5).all()


def test_squeezed_fruit_presses_into_its_neighbours_only_so_far():
    rng = np.random.default_rng(0)
    crop = Crop.random(rng).compact(rng)
    trusses = grow_crop(rng, replace(crop, habit=replace(crop.habit, squeeze=0.4))).trusses
    centres = np.concatenate([truss.centres for truss in trusses])
    radii = np.concatenate([truss.radii[truss.fruits].min(1) for truss in trusses])
    gaps, nearest = (each[:, 1] for each in KDTree(centres).query(centres, 2))
    assert 0.6 <= (gaps / (radii + radii[nearest])).min() < 0.8


def test_each_truss_is_a_tree_whose_peduncle_runs_from_a_stem_to_the_first_branch(crops):
    for scene in crops:
        joints = np.concatenate([stem.joints for stem in scene.stems])
        radii = np.concatenate([stem.radii for stem in scene.stems])
        for truss, ripeness in zip(scene.trusses, scene.ripeness, strict=True):
            gaps = np.linalg.norm(joints - truss.positions[0], axis=1) - radii
            assert np.abs(gaps).min() < 1e-6
            assert (truss.parents[1:] < np.arange(1, len(truss.parents))).all()
            peduncle = np.flatnonzero(truss.organs == Organ.PEDUNCLE)
            children = np.bincount(truss.parents[1:])
            assert (children[peduncle[:-1]] == 1).all()
            branches = truss.organs[truss.parents == peduncle[-1]]
            assert len(branches) > 1 or branches[0] == Organ.PEDICEL
            length = np.linalg.norm(np.diff(truss.positions[peduncle], axis=0), axis=1).sum()
            assert 0.0149 < length < 0.2001
            assert 1 <= len(truss.fruits) == len(ripeness) <= 30
            assert (truss.organs[truss.parents[truss.fruits]] == Organ.PEDICEL).all()


def test_lower_trusses_are_riper(crops):
    trends = [
        np.cov([t.positions[0, 2] for t in scene.trusses], [r.mean() for r in scene.ripeness])[0, 1]
        for scene in crops
    ]
    assert np.mean(np.array(trends) < 0) >= 0.9


def test_labels_agree_with_the_trusses_and_stems_in_the_optical_frame(view):
    frame = view(gripper=True)
    points = CAMERA.unproject(frame.depth)
    assert set(np.unique(frame.kinds)) == set(Kind)
    assert (frame.parts[frame.kinds == Kind.FRUIT] >= 0).all()
    assert (frame.parts[frame.kinds <= Kind.STEM] < 0).all()
    labels = frame.truss_labels()
    for index, truss in enumerate(frame.scene.trusses):
        nodes = frame.parts[labels == index] - frame.scene.first_parts[index]
        assert (frame.kinds[labels == index] == truss.organs[nodes] + Kind.PEDUNCLE).all()
        on_fruit = truss.organs[nodes] == Organ.FRUIT
        fruit = np.searchsorted(truss.fruits, nodes[on_fruit])
        offsets = points[labels == index][on_fruit] - truss.centres[fruit]
        local = np.einsum("nij,nj->ni", np.linalg.inv(truss.fruit_axes)[fruit], offsets)
        np.testing.assert_allclose(np.linalg.norm(local, axis=1), 1, atol=1e-3)
    beads, radii = stem_beads(frame.scene.stems)
    distances, nearest = KDTree(beads).query(points[frame.kinds == Kind.STEM])
    assert (distances - radii[nearest]).max() < 0.006
    visible = np.concatenate(frame.visible)
    assert 0.8 < visible.max() <= 1
    assert ((visible > 0.1) & (visible < 0.6)).any()


def test_the_field_preset_labels_kinds_too():
    frame = field_frame(np.random.default_rng(1), CAMERA, Layout())
    assert ((frame.kinds >= Kind.PEDUNCLE) == (frame.parts >= 0)).all()
    assert {Kind.LEAF, Kind.STEM, Kind.FRUIT} <= set(np.unique(frame.kinds))


def test_culling_changes_no_pixel():
    rng = np.random.default_rng(0)
    shapes = rng.integers(6, size=300)
    centres = rng.uniform([-1, -1, 0.3], [1, 1, 1], (300, 3))
    axes = frames_along(random_directions(rng, 300)) * rng.uniform(0.01, 0.08, (300, 1, 3))
    depth, owner, _, areas = raycast(CAMERA, shapes, centres, axes)
    culled = raycast_crowd(CAMERA, Transform.identity(), shapes, centres, axes, shapes == SPHERE)
    np.testing.assert_allclose(culled[0], depth, rtol=1e-5)
    np.testing.assert_array_equal(culled[1], owner)
    np.testing.assert_array_equal(culled[3][shapes == SPHERE], areas[shapes == SPHERE])


def test_a_floor_that_passes_under_the_camera_is_drawn_to_the_border():
    floor = np.array([BOX]), np.array([[0, 0.21, 0]]), np.diag([5, 0.01, 5])[None]
    depth = raycast_crowd(CAMERA, Transform.identity(), *floor)[0]
    np.testing.assert_allclose(depth[-1], 0.2 * CAMERA.fy / CAMERA.cy, rtol=1e-5)


def test_a_ball_casts_its_shadow_away_from_the_sun():
    solids = Solids()
    white = Paint(np.ones(3), np.ones(3), gloss=0)
    solids.add(SPHERE, np.array([0, 0, 0.3]), np.eye(3) * 0.05, white)
    solids.add(BOX, np.array([0, 0, -0.01]), np.diag([5, 5, 0.01]), white)
    focus = np.zeros(3)
    rng = np.random.default_rng(2)  # draws no canopy overhead
    daylight = Daylight.random(rng, solids, Transform.identity(), focus, False)
    sun = daylight.lights[0, :3]
    spot = np.array([0, 0, 0.3]) - sun * 0.3 / sun[2]
    points = np.array([[spot, spot + 0.15 * np.array([-sun[1], sun[0], 0])]], np.float32)
    lens = np.array([0, 0, 1.0])
    normals = np.array([[[0, 0, 1]] * 2], np.float32)
    owner = np.ones((1, 2), np.int32)
    offsets = (points - lens).astype(np.float32)
    light = daylight.shine(solids, lens, offsets, owner, normals, np.zeros((1, 2), np.float32))
    assert light[0, 1, 0] - light[0, 0, 0] == pytest.approx(daylight.lights[0, 3] * sun[2], rel=0.1)


def test_the_matcher_finds_a_patch_before_a_wall_and_not_what_it_hides():
    rng = np.random.default_rng(0)
    left = rng.random((60, 100), np.float32)
    right = rng.random((60, 130), np.float32)
    right[:, 25:125] = left
    right[20:40, 52:82] = left[20:40, 40:70]
    right[20:40, 82:95] = rng.random((20, 13))
    disparity = match(left, right, spacing=1, smoothness=1, uniqueness=1.05)
    np.testing.assert_allclose(disparity[24:36, 45:65], 18, atol=0.3)
    np.testing.assert_allclose(disparity[:15, 5:95], 5, atol=0.3)
    assert np.isnan(disparity[24:36, 30:37]).mean() > 0.5


def test_stereo_depth_is_near_the_truth_on_fruit_and_bleeds_past_it(view):
    frame = view(depth=DepthModel.STEREO, fault_severity=0.5)
    fruit = (frame.kinds == Kind.FRUIT) & (frame.true_depth < 0.7)
    measured = frame.depth > 0
    assert measured[fruit].mean() > 0.7
    assert 0.0005 < np.median(np.abs(frame.depth - frame.true_depth)[fruit & measured]) < 0.01
    assert (measured & (frame.depth < frame.true_depth - 0.1)).mean() > 0.01


def test_false_shapes_change_depth_only_where_they_should(view):
    plain = view()
    flat = view(flattening=1.0)
    bulged = view(bulges=20)
    assert set(plain.kinds[flat.depth != plain.depth]) == {Kind.FRUIT}
    largest = plain.parts == np.bincount(plain.parts[plain.kinds == Kind.FRUIT]).argmax()
    assert flat.depth[largest].std() < plain.depth[largest].std()
    changed = bulged.depth != plain.depth
    assert changed.mean() > 0.01
    assert plain.kinds[changed].max() <= Kind.LEAF
    np.testing.assert_array_equal(bulged.colour, plain.colour)


def test_lamps_and_exposure_change_the_colour(view):
    white = view().colour.mean((0, 1))
    red, green, _ = view(lamp=LAMPS["magenta"]).colour.mean((0, 1)) / white
    assert green < 0.7 < 1 < red
    assert (view(exposure=2.3).colour.mean((0, 1)) > 1.3 * white).all()


def test_a_picture_covers_the_backdrop_and_no_plant(view):
    frame = view(picture=np.full((30, 40, 3), [0, 0, 255], np.uint8))
    blue = (frame.colour[..., 2] > 100) & (frame.colour[..., :2].max(-1) < 60)
    assert blue[frame.kinds == Kind.OTHER].mean() > 0.2
    assert blue[frame.kinds != Kind.OTHER].mean() < 0.02
    with pytest.raises(InputError, match="uint8 RGB"):
        view(picture=np.zeros((30, 40)))


def test_cameras_stand_in_the_aisle_and_see_fruit():
    rng = np.random.default_rng(2)
    seen = []
    for _ in range(4):
        greenhouse = build_row(rng, Row.random(rng))
        for _ in range(4):
            pose = aisle_pose(rng, greenhouse)
            assert pose.translation[1] < 0 < pose.translation[2]
            assert np.linalg.det(pose.rotation) == pytest.approx(1)
            frame = photograph_row(rng, greenhouse, Camera.centred(106, 60, 54), pose)
            assert np.isfinite(frame.depth).all()
            seen.append(((frame.kinds == Kind.FRUIT) & (frame.true_depth < 1.1)).any())
    assert np.mean(seen) > 0.9


def test_a_seed_gives_one_frame():
    first, second = (row_frame(np.random.default_rng(7), CAMERA) for _ in range(2))
    np.testing.assert_array_equal(first.colour, second.colour)
    np.testing.assert_array_equal(first.depth, second.depth)
