"""A result that lacks fruit names the cause, if there is one."""

from dataclasses import replace

import numpy as np
import pytest

from pcc_ensemble_ros.cropping.intake import why_empty
from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.camera import Camera
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.transform import Transform
from pcc_ensemble_ros.settings import Settings
from pcc_ensemble_ros.simulation.frames import field_frame
from pcc_ensemble_ros.simulation.scenes import Layout

CAMERA = Camera.centred(212, 120, 110.0)
ROWS, COLUMNS = np.indices((CAMERA.height, CAMERA.width))
NEAR = {
    "nothing": ROWS < 0,
    "a floor": ROWS > 85,
    "a leaf": np.hypot(ROWS - 50, COLUMNS - 90) < 30,
    "bare stems": COLUMNS % 45 < 3,
}


def cause(distance, near="nothing", near_depth=0.5):
    depth = np.where(NEAR[near], near_depth, distance)
    return why_empty(CAMERA.cloud(depth, None), Settings())


def recoloured(cloud, colours):
    return replace(cloud, colours=np.ascontiguousarray(np.clip(colours, 0, 255), np.uint8))


@pytest.mark.parametrize("distance", [1.4, 2.0])
@pytest.mark.parametrize("near", ["nothing", "a floor", "a leaf"])
def test_a_far_scene_is_named_whatever_else_is_near(distance, near):
    assert f"too far: it is mostly about {distance:g} m" in cause(distance, near)


def test_a_row_with_no_truss_is_quiet():
    assert cause(0.6) == cause(1.25) == ""
    assert cause(2.5, "bare stems") == ""
    assert cause(0.6, "a leaf", near_depth=0.15) == ""


def test_distance_is_from_the_camera():
    cloud = CAMERA.cloud(np.full(ROWS.shape, 0.6), None)
    camera = Transform(np.eye(3), np.array([5.0, 0, 0]))
    assert why_empty(Cloud(camera(cloud.points), camera=camera), Settings()) == ""


@pytest.mark.parametrize(("factor", "named"), [(4, "too far"), (10, "too far"), (0.1, "too near")])
def test_a_wrong_depth_scale_is_named(pipeline, frame, factor, named):
    cloud = frame.cloud()
    found = pipeline(replace(cloud, points=cloud.points * factor))
    assert not found.trusses and named in found.warning and "depth_scale" in found.warning


def test_metres_taken_for_millimetres_are_refused(pipeline, frame):
    cloud = frame.cloud()
    with pytest.raises(InputError, match="check units"):
        pipeline(replace(cloud, points=cloud.points / 1000))


@pytest.mark.parametrize("count", [0, 40])
def test_a_cloud_without_points_is_named(pipeline, frame, count):
    assert "measured points" in pipeline(frame.cloud().take(np.arange(count))).warning


def test_grey_colour_is_named(pipeline, frame):
    cloud = frame.cloud()
    assert "all grey" in pipeline(recoloured(cloud, cloud.colours[:, [1, 1, 1]])).warning


def test_swapped_colour_is_named(pipeline, frame):
    cloud = frame.cloud()
    assert "swapped" in pipeline(recoloured(cloud, cloud.colours[:, ::-1])).warning


def test_swapped_colour_withholds_the_green_fruit_that_survives_it(pipeline, frame):
    cloud = frame.cloud()
    truss = frame.truss_labels()[frame.depth > 0]
    shade = cloud.colours.max(1, keepdims=True) / 255
    colours = cloud.colours[:, ::-1]
    for number, swapped in enumerate([[125, 200, 155], [25, 30, 230]]):
        colours = np.where(truss[:, None] == number, shade * swapped, colours)
    found = pipeline(recoloured(cloud, colours))
    assert not found.trusses and "swapped" in found.warning
    assert any("colour is faulty" in poor.reason for poor in found.rejected)


def test_a_pink_lamp_is_no_fault(pipeline, frame, result):
    cloud = frame.cloud()
    assert result.warning == ""
    assert pipeline(recoloured(cloud, cloud.colours * [1.15, 0.8, 1.5])).warning == ""


def test_blue_things_in_a_row_with_no_truss_are_no_fault(pipeline):
    barren = field_frame(np.random.default_rng(1000), CAMERA, Layout(trusses=0))
    colour = np.where(NEAR["a floor"][..., None], np.uint8([30, 60, 200]), barren.colour)
    found = pipeline(CAMERA.cloud(barren.depth, colour))
    assert not found.trusses and found.warning == ""
