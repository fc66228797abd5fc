from types import SimpleNamespace

import numpy as np
import pytest

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.cloud import Cloud
from pcc_ensemble_ros.io.pointcloud2 import decode
from pcc_ensemble_ros.pipeline import Pipeline
from pcc_ensemble_ros.schema import build, read_yaml
from pcc_ensemble_ros.settings import NodeSettings
from pcc_ensemble_ros.simulation.practice import practice_cloud

from helpers import ROOT, SHARED, assert_same_fruits, centres, needs_shared_data, packed_cloud

LAYOUTS = {
    "realsense": {},
    "zed": {"offset": 12, "step": 16, "height": 4},
    "kinect": {"step": 32, "height": 4},
    "gazebo": {"step": 24, "height": 4},
    "zivid": {"offset": 12, "step": 16, "name": "rgba", "height": 4},
    "padded rows": {"height": 4, "padding": 7},
    "big-endian": {"order": ">"},
    "unaligned": {"offset": 13, "step": 19},
}


@pytest.fixture
def sample():
    rng = np.random.default_rng(0)
    colours = rng.integers(256, size=(24, 3), dtype=np.uint8)
    colours[:, 0] |= 128  # with an opaque alpha, these are NaN as floats
    return rng.normal(size=(24, 3)).astype(np.float32), colours


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_keeps_red_points_and_drops_invalid_ones(sample, layout):
    points, colours = sample
    points[:4] = [[np.nan] * 3, [1, np.inf, 1], [-np.inf] * 3, [0] * 3]
    cloud = decode(packed_cloud(points, colours, **LAYOUTS[layout]))
    np.testing.assert_array_equal(cloud.points, points[4:])
    np.testing.assert_array_equal(cloud.colours, colours[4:])


@pytest.mark.parametrize("row_step", [0, 848 * 20])
def test_a_stale_row_step_is_ignored(sample, row_step):
    message = packed_cloud(*sample)
    message.row_step = row_step
    np.testing.assert_array_equal(decode(message).points, sample[0])


def test_an_empty_message_is_an_empty_cloud():
    assert len(decode(SimpleNamespace(width=0, height=1))) == 0


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda m: setattr(m, "data", m.data[:-1]), "need 480 bytes, but data has 479"),
        (lambda m: setattr(m, "width", 2**32 - 1), "a frame may have"),
        (lambda m: setattr(m, "point_step", 0), "beyond the point_step"),
        (lambda m: setattr(m.fields[3], "offset", 18), "'rgb' ends beyond"),
        (lambda m: setattr(m.fields[3], "datatype", 2), "must have 4 bytes"),
        (lambda m: setattr(m.fields[0], "datatype", 77), "unknown datatype 77"),
        (lambda m: setattr(m.fields[0], "datatype", 3), "must be floats"),
        (lambda m: m.fields.pop(2), "no field named z"),
    ],
)
def test_a_malformed_message_names_its_fault(sample, spoil, cause):
    message = packed_cloud(*sample)
    spoil(message)
    with pytest.raises(InputError, match=cause):
        decode(message)


def test_a_random_header_decodes_or_is_refused(sample):
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(500):
        message = packed_cloud(*sample, height=4)
        for name in rng.choice(["width", "height", "point_step", "row_step"], 2):
            setattr(message, name, int(rng.integers(40)))
        field = rng.choice(message.fields)
        field.offset, field.datatype = rng.integers(24), rng.integers(10)
        try:
            outcomes.add(bool(np.isfinite(decode(message).points).all()))
        except InputError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


@needs_shared_data
def test_a_real_unaligned_lidar_message():
    serialization = pytest.importorskip("rclpy.serialization")
    from sensor_msgs.msg import PointCloud2

    data = (SHARED / "bags" / "lidar_pointcloud2.cdr").read_bytes()
    cloud = decode(serialization.deserialize_message(data, PointCloud2))
    assert cloud.colours is None
    assert len(cloud) > 10000 and np.abs(cloud.points).max() < 500


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_cameras_bytes_give_the_same_red_fruit(pipeline, layout):
    cloud = practice_cloud()
    assert cloud.colours[:, 0].max() > 200
    # ZED and Gazebo have x forward and z up.
    turn = (
        np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]]) if layout in ("zed", "gazebo") else np.eye(3)
    )
    points = cloud.points @ turn
    points[:2] = [[np.nan] * 3, [np.inf, -np.inf, np.inf]]
    message = packed_cloud(points, cloud.colours, **LAYOUTS[layout])
    message.row_step = message.row_step if message.height > 1 else 848 * 20
    assert_same_fruits(centres(pipeline(decode(message))), centres(pipeline(cloud)) @ turn, 5e-4)


def test_zivids_linear_colour_gives_the_same_ripeness(frame, result):
    cloud = frame.cloud()
    linear = np.rint(255 * ((cloud.colours / 255 + 0.055) / 1.055) ** 2.4).astype(np.uint8)
    values = read_yaml(ROOT / "config/cameras/zivid.yaml")["/**/pcc_ensemble"]["ros__parameters"]
    found = Pipeline(build(NodeSettings, values))(Cloud(cloud.points, linear))
    ripeness = [sorted(f.ripeness for t in r.trusses for f in t.fruits) for r in (found, result)]
    np.testing.assert_allclose(*ripeness, atol=0.04)


@pytest.mark.parametrize("seed", range(30))
def test_any_layout_decodes_to_the_same_cloud(sample, seed):
    rng, (points, colours) = np.random.default_rng(seed), sample
    order, wide, apart = rng.choice(["<", ">"]), rng.random() < 0.3, rng.random() < 0.3
    columns = {
        axis: points[:, i].astype(order + ("f8" if wide else "f4")) for i, axis in enumerate("xyz")
    }
    packed = (colours.astype("u4") << np.uint32([16, 8, 0])).sum(1) + (rng.integers(256) << 24)
    columns |= (
        dict(zip("rgb", colours.T, strict=True)) if apart else {"rgb": packed.astype(order + "u4")}
    )
    columns["ring"] = np.ones(24, order + "u2")
    fields, blocks = [], []
    for name in rng.permutation(list(columns)):
        blocks.append(rng.integers(256, size=(24, rng.integers(4)), dtype=np.uint8))
        datatype = {"f4": 7, "f8": 8, "u1": 2, "u2": 4, "u4": rng.choice([6, 7])}[
            columns[name].dtype.str[1:]
        ]
        fields.append(
            SimpleNamespace(name=name, offset=np.hstack(blocks).shape[1], datatype=datatype)
        )
        blocks.append(columns[name].copy().view(np.uint8).reshape(24, -1))
    height, records = int(rng.choice([1, 2, 6, 24])), np.hstack(blocks)
    rows = np.pad(records.reshape(height, -1), ((0, 0), (0, rng.integers(9))))
    sizes = {
        "height": height,
        "width": 24 // height,
        "point_step": records.shape[1],
        "row_step": rows.shape[1],
    }
    cloud = decode(
        SimpleNamespace(fields=fields, is_bigendian=order == ">", data=rows.tobytes(), **sizes)
    )
    np.testing.assert_array_equal(cloud.points, points)
    np.testing.assert_array_equal(cloud.colours, colours)
