"""Calibrations, lenses and compressed images, from files and messages."""

import io
import struct
from dataclasses import replace

import numpy as np
import pytest
import yaml
from PIL import Image

from pcc_ensemble_ros.errors import InputError
from pcc_ensemble_ros.io.camera_info import decode_camera_info, lens_of, read_camera_info
from pcc_ensemble_ros.io.depth_image import read_depth_image
from pcc_ensemble_ros.io.distortion import Distortion
from pcc_ensemble_ros.io.images import decode_colour, decode_depth, decode_mask
from pcc_ensemble_ros.io.lens import UNSEEN
from pcc_ensemble_ros.io.snapshots import Snapshot
from pcc_ensemble_ros.messages.for_bags import make_for_bag as make
from pcc_ensemble_ros.messages.geometry import header
from pcc_ensemble_ros.settings import Settings, StreamSettings

from helpers import image_message

K = [150.0, 0, 80, 0, 160, 60, 0, 0, 1]
P = [120.0, 0, 84, 0, 0, 130, 58, 0, 0, 0, 1, 0]
P_OF_K = [150.0, 0, 80, 0, 0, 160, 60, 0, 0, 0, 1, 0]
D = [-0.3, 0.1, 0, 0, 0]
SIZE = {"width": 160, "height": 120}
HEADER = header(make, 1, 0, "camera")
RAY = np.array([0.4, -0.3])


def info_message(**fields):
    roi = make("sensor_msgs/RegionOfInterest", **fields.pop("roi", {}))
    arrays = {name: np.array(fields.pop(name), float) for name in "kdrp" if name in fields}
    return make("sensor_msgs/CameraInfo", roi=roi, **SIZE, **arrays, **fields)


@pytest.fixture(params=["file", "topic"])
def read(request, tmp_path):
    """The cloud of a depth image with one measured pixel, at a depth of 500 steps."""

    def cloud(pixel, name="depth", shape=(120, 160), options=None, **fields):
        depth = np.zeros(shape, np.uint16)
        depth[pixel[1], pixel[0]] = 500
        if request.param == "file":
            Image.fromarray(depth).save(tmp_path / f"{name}.png")
            (tmp_path / "info.yaml").write_text(yaml.safe_dump(SIZE | fields))
            files = tmp_path / f"{name}.png", None, tmp_path / "info.yaml"
            return read_depth_image(*files, Settings(**options or {}))
        messages = {
            "depth": image_message(make, HEADER, depth, "16UC1"),
            "camera_info": info_message(**fields),
        }
        topics = {"depth_topic": f"/camera/{name}", "camera_info_topic": "/info"}
        return Snapshot(messages).cloud(StreamSettings(**topics, **options or {}))

    return cloud


def test_binning_and_the_region_of_interest_move_the_intrinsics(read):
    roi = {"x_offset": 40, "y_offset": 12, "width": 100, "height": 90}
    cloud = read((46, 15), shape=(30, 50), k=K, p=P, binning_x=2, binning_y=3, roi=roi)
    np.testing.assert_allclose(cloud.points, [[0.2, -0.5 / 130, 0.5]], atol=1e-6)
    with pytest.raises(InputError, match="says 80x120 after its binning"):
        read((0, 0), k=K, binning_x=2)


def test_the_depth_scale_sets_the_size_of_a_step(read):
    cloud = read((110, 60), options={"depth_scale": 0.00025}, k=K)
    np.testing.assert_allclose(cloud.points, [[0.025, 0, 0.125]], atol=1e-7)


def test_the_second_camera_of_a_stereo_pair_stands_at_its_baseline(read):
    cloud = read((84, 58), k=K, p=[*P[:3], -120 * 0.05, *P[4:]])
    np.testing.assert_allclose(cloud.points, [[0.05, 0, 0.5]], atol=1e-6)
    np.testing.assert_allclose(cloud.camera.translation, [0.05, 0, 0])


@pytest.mark.parametrize(
    ("name", "kind", "p", "raw", "warns"),
    [
        ("image_raw", "auto", P, True, False),
        ("image_rect_raw", "auto", P_OF_K, False, False),
        ("depth", "auto", P, False, True),
        ("corrected", "auto", P_OF_K, True, True),
        ("image_rect", "raw", P, True, False),
        ("image_raw", "rectified", P, False, False),
    ],
)
def test_raw_images_take_k_and_d_and_rectified_ones_p(read, name, kind, p, raw, warns):
    cloud = read((140, 20), name, options={"image_kind": kind}, k=K, d=D, p=p)
    ray = cloud.points[0, :2] / cloud.points[0, 2]
    if raw:
        r2 = ray @ ray
        pixel = ray * (1 + D[0] * r2 + D[1] * r2**2) * [150, 160] + [80, 60]
    else:
        pixel = ray * [p[0], p[5]] + [p[2], p[6]]
    np.testing.assert_allclose(pixel, [140, 20], atol=0.1)
    assert ("mm off. Set image_kind" in cloud.warning) == warns


def test_a_p_that_was_never_filled_in_gives_way_to_k(read):
    cloud = read((110, 60), k=K, p=np.eye(3, 4).ravel().tolist())
    np.testing.assert_allclose(cloud.points, [[0.1, 0, 0.5]])


def test_harmless_distortion_needs_no_decision(read):
    assert not read((140, 20), k=K, p=P_OF_K, d=[0.004, 0, 0, 0, 0]).warning


def test_an_unknown_model_is_refused_for_raw_images_only(read):
    fields = {"k": K, "p": P, "d": D, "distortion_model": "double_sphere"}
    assert len(read((9, 9), "image_rect", **fields)) == 1
    with pytest.raises(InputError, match=r"'double_sphere' .* is not supported"):
        read((9, 9), "image_raw", **fields)


@pytest.mark.parametrize(
    ("distortion", "bent"),
    [
        # The formulas of OpenCV's manual, for a ray whose squared radius is 0.25.
        (Distortion("plumb_bob", (0.2, 0.4, 0, 0, 0.64)), RAY * 1.085),
        (Distortion("plumb_bob", (0, 0, 0.01, 0.02)), np.array([0.409, -0.3005])),
        (Distortion("rational_polynomial", (0, 0, 0, 0, 0, 0.2, 0.4, 0.64)), RAY / 1.085),
        (Distortion("equidistant", (0.1, 0, 0, 0)), RAY * 2 * 0.4636476 * 1.0214969),
    ],
)
def test_each_model_bends_a_ray_and_back(distortion, bent):
    ray = np.array([complex(*RAY)])
    np.testing.assert_allclose(distortion.apply(ray), complex(*bent), atol=1e-6)
    np.testing.assert_allclose(distortion.undo(distortion.apply(ray)), ray, atol=1e-6)


def test_a_lens_finds_its_own_points_and_none_where_its_polynomial_folds():
    info = decode_camera_info(info_message(k=K, d=[-0.5, 0, 0.002, 0.001, 0]))
    lens, _ = lens_of(info, (160, 120), "raw", ())
    indices = np.arange(120 * 160).reshape(120, 160)
    cloud = lens.cloud(np.ones((120, 160), np.float32), mask=indices)
    assert 0.7 < len(cloud) / indices.size < 1 and np.abs(cloud.points).max() <= 1
    pixels = lens.pixels(cloud.points)
    misses = np.subtract(divmod(pixels, 160), divmod(cloud.labels, 160))[:, pixels != UNSEEN]
    assert np.abs(misses).max() <= 1 and np.mean(pixels == cloud.labels) > 0.95
    assert (lens.pixels(np.array([[1.4, 0, 1], [0, 0, -1], [0, 0, 0.0]])) == UNSEEN).all()


def test_every_tools_file_gives_the_same_calibration(tmp_path):
    def opencv(numbers):
        return f"!!opencv-matrix\n   rows: 1\n   dt: d\n   data: {numbers}\n".replace(".0,", ".,")

    size = {"image_width": 160, "image_height": 120}
    texts = [
        yaml.safe_dump(SIZE | {"K": K, "D": D, "P": P, "binning_x": 0}) + "---\n",
        yaml.safe_dump(
            size
            | {"camera_matrix": {"data": K}, "projection_matrix": {"data": P}}
            | {"distortion_coefficients": {"data": D}}
        ),
        f"%YAML:1.0\n---\n{yaml.safe_dump(size)}camera_matrix: {opencv(K)}"
        f"distortion_coefficients: {opencv(D)}projection_matrix: {opencv(P)}",
    ]
    for text in texts:
        (tmp_path / "info.yaml").write_text(text)
        expected = decode_camera_info(info_message(k=K, d=D, p=P))
        assert read_camera_info(tmp_path / "info.yaml") == expected


def compressed(pixels, form, kind="PNG", prefix=b""):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    data = np.frombuffer(prefix + file.getvalue(), np.uint8)
    return make("sensor_msgs/CompressedImage", header=HEADER, format=form, data=data)


def test_compressed_depth_of_both_encodings():
    metres = np.array([[0, 0.25, 0.5, 1.25]])
    steps = np.uint16(metres * 4000)
    for form, prefix in [
        ("16UC1; compressedDepth png", bytes(12)),
        ("16UC1; compressedDepth", bytes(12)),
        ("16UC1; png compressed ", b""),
    ]:
        found = decode_depth(compressed(steps, form, prefix=prefix), 0.00025)
        np.testing.assert_allclose(found, metres)
    a, b = 10100, -1009
    inverse = np.uint16([[0, *(a / metres[0, 1:] + b)]])
    message = compressed(inverse, "32FC1; compressedDepth png", prefix=struct.pack("<iff", 0, a, b))
    np.testing.assert_allclose(decode_depth(message, 0.00025), metres, atol=1e-4)


@pytest.mark.parametrize(
    ("form", "stored"),
    [
        ("rgb8; jpeg compressed bgr8", (200, 40, 20)),
        ("bgr8; jpeg compressed bgr8", (200, 40, 20)),
        ("jpeg", (200, 40, 20)),
        ("rgb8; jpeg compressed rgb8", (20, 40, 200)),
    ],
)
def test_compressed_red_stays_red(form, stored):
    message = compressed(np.full((8, 8, 3), stored, np.uint8), form, "JPEG")
    np.testing.assert_allclose(decode_colour(message)[0, 0], (200, 40, 20), atol=3)


def test_compression_that_loses_the_meaning_is_refused():
    grey = np.eye(8, dtype=np.uint8)
    png = compressed(grey, "mono8; png compressed ")
    np.testing.assert_array_equal(decode_mask(png), grey)
    for decode, message, cause in [
        (decode_mask, compressed(grey, "jpeg", "JPEG"), "format to png"),
        (decode_mask, replace(png, data=png.data[:50]), "not a whole PNG"),
        (decode_colour, png, "has no colour"),
        (lambda m: decode_depth(m, 0.001), png, "has lost its depths"),
        (
            lambda m: decode_depth(m, 0.001),
            replace(png, format="16UC1; compressedDepth rvl", data=np.ones(40, "u1")),
            "format to png",
        ),
    ]:
        with pytest.raises(InputError, match=cause):
            decode(message)
