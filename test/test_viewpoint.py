"""A cloud is seen from its camera, or refused."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from pcc_ensemble_ros.cropping.intake import standardised
from pcc_ensemble_ros.cropping.viewpoint import find_viewpoint
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.evaluation.picture import Pair, before_and_after
from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.settings import Settings

from helpers import assert_same_fruits, centres

CAMERA = Camera.centred(424, 240, 220.0)
BODY_AXES = np.array([[0, 0, 1.0], [-1, 0, 0], [0, -1, 0]])
IN_BASE_LINK = Transform(BODY_AXES, np.array([0.3, 0, 0.5]))
IN_WORLD = Transform(Rotation.from_rotvec([1, -2, 0.5]).as_matrix(), np.array([3, -2, 1.0]))


def depth_of(scene, seed=0):
    """Discs as leaves at many depths, or as fruit on a mat, with a camera's noise."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices((CAMERA.height, CAMERA.width))
    is_mat = scene == "mat"
    depth = np.full(rows.shape, 0.4 if is_mat else 0.7)
    for _ in range(30 if is_mat else 150):
        row, column = rng.random(2) * rows.shape
        disc = np.hypot(rows - row, columns - column) < 12
        depth[disc] = np.minimum(depth[disc], 0.37 if is_mat else rng.uniform(0.4, 0.65))
    if scene == "flying pixels":
        depth = (depth + np.roll(depth, 1, 0) + np.roll(depth, 1, 1)) / 3
    return (depth + rng.normal(size=depth.shape) * 5e-4).round(3)


def points_of(scene, seed=0):
    return CAMERA.cloud(depth_of(scene, seed), None).points


def voxel_filtered(points, size):
    voxels = np.floor(points / size).astype(int) @ [1, 1 << 16, 1 << 32]
    _, owners, counts = np.unique(voxels, return_inverse=True, return_counts=True)
    return np.column_stack([np.bincount(owners, axis) / counts for axis in points.T])


FORMS = {
    "in order": lambda points: points,
    "every fifth": lambda points: points[::5],
    "shuffled": lambda points: np.random.default_rng(0).permutation(points),
    "thinned": lambda points: points[np.random.default_rng(0).random(len(points)) < 0.3],
    "rounded": lambda points: points.round(3),
    "fine voxels": lambda points: voxel_filtered(points, 0.004),
}


def viewpoint_of(points, camera=None):
    return find_viewpoint(Cloud(np.float32(points), camera=camera), camera_needed=True)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("scene", ["mat", "foliage", "flying pixels"])
def test_one_view_is_accepted_from_its_camera_and_refused_from_afar(scene, form):
    points = FORMS[form](points_of(scene))
    for beside in [0, 0, 0], [0.059, 0, 0], [-0.032, 0.002, 0.004]:
        assert viewpoint_of(points + beside, Transform.identity()).axes[2, 2] > 0.99
    placed = viewpoint_of(IN_WORLD(points), IN_WORLD)
    np.testing.assert_allclose(placed.origin, IN_WORLD.translation, atol=1e-6)
    with pytest.raises(InputError, match="camera_frame or a PCD file's VIEWPOINT"):
        viewpoint_of(IN_BASE_LINK(points))


@pytest.mark.parametrize("form", ["in order", "every fifth", "shuffled", "thinned"])
@pytest.mark.parametrize("scene", ["mat", "foliage"])
def test_order_or_pixel_rays_place_a_cloud_that_nobody_vouches_for(scene, form):
    assert not viewpoint_of(FORMS[form](points_of(scene))).origin.any()


@pytest.mark.parametrize("form", ["shuffled", "thinned", "rounded", "fine voxels"])
@pytest.mark.parametrize("offset", [[0.1, 0, 0], [0, -0.1, 0], [0, 0, 0.1], [0.2, 0.1, -0.1]])
def test_a_filtered_cloud_in_another_frame_is_refused_even_without_layers(form, offset):
    with pytest.raises(InputError, match="camera_frame"):
        viewpoint_of(FORMS[form](points_of("mat") + offset))


@pytest.mark.parametrize("form", ["shuffled", "fine voxels"])
def test_two_smooth_views_merged_are_refused_though_tf_shows_a_camera(form):
    merged = np.concatenate([points_of("mat"), points_of("mat", 1)[::4] + np.array([0.9, 0, 0])])
    points = np.float32(IN_WORLD(FORMS[form](merged)))
    with pytest.raises(InputError, match="merged"):
        find_viewpoint(Cloud(points, camera=IN_WORLD, camera_guessed=True), camera_needed=True)


def test_a_user_may_vouch_for_a_filtered_cloud():
    cloud = Cloud(np.float32(FORMS["rounded"](FORMS["shuffled"](points_of("mat")))))
    with pytest.raises(InputError, match="camera_at_origin"):
        find_viewpoint(cloud, camera_needed=True)
    vouched = standardised(cloud, Settings(camera_at_origin=True))
    assert not find_viewpoint(vouched, camera_needed=True).origin.any()


@pytest.mark.parametrize("size", [0.005, 0.01, 0.02])
def test_voxels_of_smeared_edges_are_one_view(size):
    fine = Camera.centred(2 * CAMERA.width, 2 * CAMERA.height, 2 * CAMERA.fx)
    smeared = ndimage.gaussian_filter(ndimage.zoom(depth_of("foliage"), 2, order=0), 2)
    points = FORMS["shuffled"](voxel_filtered(fine.cloud(smeared, None).points, size))
    assert not viewpoint_of(points, Transform.identity()).origin.any()


@pytest.mark.parametrize("seed", range(6))
def test_the_order_of_pixels_locates_the_camera_even_before_a_bare_wall(seed):
    rng = np.random.default_rng(seed)
    wall = 0.5 + rng.normal(size=(CAMERA.height, CAMERA.width)) * 5e-4
    points = Rotation.random(random_state=seed).apply(CAMERA.cloud(wall, None).points)
    direction = Rotation.random(random_state=seed + 10).apply([1.0, 0, 0])
    np.testing.assert_allclose(
        viewpoint_of(points + 0.05 * direction).origin, 0.05 * direction, atol=0.003
    )
    with pytest.raises(InputError, match=r"taken 0\.12 m away from its origin"):
        viewpoint_of(points + 0.12 * direction)


def test_a_stereo_cameras_shadows_are_not_a_second_view():
    depth = depth_of("foliage").round(2)
    in_other_lens = np.arange(CAMERA.width) - 0.12 * CAMERA.fx / depth
    hidden = in_other_lens > np.minimum.accumulate(in_other_lens[:, ::-1], axis=1)[:, ::-1]
    points = CAMERA.cloud(np.where(hidden, 0, depth), None).points
    assert not viewpoint_of(points).origin.any()


def test_rows_that_meet_on_a_slanting_wall_are_not_a_camera():
    rays = CAMERA.unproject(np.ones((CAMERA.height, CAMERA.width))).reshape(-1, 3)
    wall = rays * (0.3 / (rays @ [0.6, 0, 1]))[:, None]
    assert not viewpoint_of(FORMS["thinned"](wall), Transform.identity()).origin.any()


@pytest.mark.parametrize("form", ["in order", "shuffled", "fine voxels"])
def test_a_merged_cloud_is_refused_even_with_a_camera(form):
    views = [points_of("foliage"), points_of("foliage", seed=1) + np.array([0.2, 0, 0])]
    merged = FORMS[form](np.concatenate(views))
    with pytest.raises(InputError, match="merged from several views"):
        viewpoint_of(IN_WORLD(merged), IN_WORLD)


def test_a_wrongly_placed_camera_is_refused():
    with pytest.raises(InputError, match="away from the place given for its camera"):
        viewpoint_of(points_of("mat"), IN_BASE_LINK)


def test_a_crop_that_needs_no_camera_is_never_refused():
    points = np.float32(IN_BASE_LINK(points_of("foliage")))
    in_order = find_viewpoint(Cloud(points), camera_needed=False)
    np.testing.assert_allclose(in_order.origin, IN_BASE_LINK.translation, atol=0.003)
    shuffled = find_viewpoint(Cloud(FORMS["shuffled"](points)), camera_needed=False)
    assert not shuffled.origin.any()


@pytest.mark.parametrize("degrees", [20, 45, 70, 135])
def test_a_tilted_frame_is_seen_along_its_cameras_axis(degrees):
    tilt = Rotation.from_rotvec(np.radians(degrees) * np.array([0.6, 0.8, 0]))
    forward = viewpoint_of(tilt.apply(points_of("foliage"))).axes[2]
    assert forward @ tilt.apply([0, 0, 1.0]) > np.cos(np.radians(3))


@pytest.mark.parametrize("axes", [np.eye(3), BODY_AXES], ids=["optical", "x forward"])
def test_results_with_a_camera_are_those_in_its_own_frame(pipeline, frame, result, axes):
    cloud = frame.cloud()
    to_world = IN_WORLD.after(Transform(axes, np.zeros(3)))
    placed = replace(cloud, points=to_world(cloud.points), camera=IN_WORLD)
    found = pipeline(placed)
    assert_same_fruits(centres(found), to_world(centres(result)), tolerance=2e-4)

    def picture(scene, trusses):
        pairs = [Pair(truss.crop, truss.cloud, truss.observed) for truss in trusses]
        return np.asarray(before_and_after(scene, pairs), float)[:, :600]

    changes = np.abs(picture(placed, found.trusses) - picture(cloud, result.trusses))
    assert (changes > 20).mean() < 0.02


def test_a_cloud_in_the_colour_frame_loses_no_fruit(pipeline, frame, result):
    cloud = frame.cloud()
    baseline = np.float32([0.059, 0, 0])
    found = pipeline(replace(cloud, points=cloud.points + baseline))
    assert_same_fruits(centres(found), centres(result) + baseline)


def test_a_cameras_place_is_in_the_units_of_the_points():
    camera = replace(IN_WORLD, translation=IN_WORLD.translation * 1000)
    cloud = Cloud(np.float32(IN_WORLD(points_of("mat")) * 1000), camera=camera)
    viewpoint = find_viewpoint(standardised(cloud, Settings(units="mm")), camera_needed=True)
    np.testing.assert_allclose(viewpoint.origin, IN_WORLD.translation)
